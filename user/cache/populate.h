/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * MADV_POPULATE_WRITE came in Linux 5.14, and in the headers of glibc 2.35. An older
 * kernel refuses it with EINVAL, which costs the cache time and nothing else.
 */
#ifndef RDMAREG_CACHE_POPULATE_H
#define RDMAREG_CACHE_POPULATE_H

#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

#endif
