// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Defines the tracepoints. They read the fields of the objects that they
 * record, and so need these private headers.
 */
#include "ah/address.h"
#include "base/name.h"
#include "pool/pool-types.h"
#include "mr/region.h"
#include "pool/span-types.h"
#include "transport/endpoint-types.h"

#define CREATE_TRACE_POINTS
#include <trace/events/rdmareg.h>
