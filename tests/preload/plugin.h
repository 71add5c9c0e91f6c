/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What scenario.c loads with dlopen(): the registration cache of one library. */
#ifndef RDMAREG_TESTS_PRELOAD_PLUGIN_H
#define RDMAREG_TESTS_PRELOAD_PLUGIN_H

#include <err.h>
#include <stddef.h>
#include <stdint.h>

#define CHECK(condition)                                                   \
	do {                                                               \
		if (!(condition))                                          \
			errx(1, "%s:%d: not true: %s", __FILE__, __LINE__, \
			     #condition);                                  \
	} while (0)

struct plugin {
	void *(*open)(void);
	/* Registers and releases the buffer. The same key twice means a cache hit. */
	uint64_t (*key)(void *cache, void *buf, size_t length);
	void (*close)(void *cache);
	/* UCX only: opens a cache through dlsym(), as ctypes would. */
	void *(*open_around)(void);
	/* UCX only: calls @fn for each invalidation, before the cache hears of it. */
	void (*on_invalidation)(void (*fn)(void *address));
};

extern const struct plugin plugin;

/* No UCX defines this. */
void ucp_future_send_nbx(const void *buffer);

#endif
