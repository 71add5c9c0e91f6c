/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_TRANSPORT_DGRAM_H
#define RDMAREG_TRANSPORT_DGRAM_H

#include "endpoint.h"

struct rdmareg_dgram {
	struct rdmareg_endpoint ep;
};

#endif
