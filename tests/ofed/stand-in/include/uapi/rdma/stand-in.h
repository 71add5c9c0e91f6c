/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef STAND_IN_H
#define STAND_IN_H

/* The bytes that fetch-stand-in puts at the start of the main structures. */
#define STAND_IN_PADDING 72

#endif
