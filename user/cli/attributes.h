/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a file has besides its bytes. */
#ifndef RDMAREG_CLI_ATTRIBUTES_H
#define RDMAREG_CLI_ATTRIBUTES_H

#include <stdbool.h>

/*
 * Gives the private file @to the owner, group, mode, ACL and extended attributes
 * of @from. Privileges and signatures that were given to the old bytes are left
 * out. Returns false if anything else could not be copied.
 */
bool attributes_copy(int to, int from);

#endif
