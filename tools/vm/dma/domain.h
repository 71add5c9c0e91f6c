/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RIG_DOMAIN_H
#define RIG_DOMAIN_H

struct pci_dev;

int rig_domain_wrap(struct pci_dev *pdev);

#endif
