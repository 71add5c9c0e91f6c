/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_CACHE_CACHE_LINE_H
#define RDMAREG_CACHE_CACHE_LINE_H

/*
 * The distance that keeps two CPUs' writes apart. POWER and some arm64 CPUs have
 * lines of this size, and x86 CPUs fetch their 64-byte lines in pairs.
 */
#define CACHE_LINE 128

#endif
