/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Questions to the dynamic loader about the objects that are loaded now. */
#ifndef RDMAREG_PRELOAD_LOADER_H
#define RDMAREG_PRELOAD_LOADER_H

#include <stdbool.h>

#pragma GCC visibility push(hidden)

/* The call instruction's own object, even if the call is its last instruction. */
#define CALLER ((const char *)__builtin_return_address(0) - 1)

/*
 * The file name, less the directory, of the object whose code is at @address. It is
 * empty for the program itself and for code in no object. The result is valid until
 * the thread's next call.
 */
const char *loader_name_at(const void *address);
/* Whether @name is "@library.so..." or, as Python wheels rename it, "@library-...". */
bool loader_name_is(const char *name, const char *library);
bool loader_has(const char *library);

/*
 * Returns the definition of @symbol that @caller would have reached without us, or
 * NULL. @library should define it, and stays loaded from then on. @version and
 * @caller may be NULL. This takes the loader's lock, so hold none of ours.
 */
void *loader_find(const char *library, const char *symbol, const char *version,
		  const void *caller);
/* As loader_find(), but looks only in the object at @address and its dependencies. */
void *loader_find_beside(const void *address, const char *symbol);

/* Handlers for pthread_atfork(). The second is for both the parent and the child. */
void loader_before_fork(void);
void loader_after_fork(void);

typedef void import_fn(const char *object, const char *symbol);

/* Increases whenever an object is loaded. */
unsigned long long loader_generation(void);
/* Calls @fn for each undefined symbol of each object. @fn must not call the loader. */
void loader_visit_imports(import_fn *fn);

#pragma GCC visibility pop

#endif
