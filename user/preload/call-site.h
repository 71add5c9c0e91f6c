/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_PRELOAD_CALL_SITE_H
#define RDMAREG_PRELOAD_CALL_SITE_H

#pragma GCC visibility push(hidden)

/*
 * The file name, less the directory, of the library whose code is at @caller. It is
 * empty for the program itself and for generated code, and NULL if /proc cannot be
 * read. The result is valid until the thread's next call.
 */
const char *call_site_name(const void *caller);

#pragma GCC visibility pop

#endif
