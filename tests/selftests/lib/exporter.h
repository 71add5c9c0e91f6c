/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_EXPORTER_H
#define SELFTESTS_EXPORTER_H

/* The dma-bufs of tests/modules/dmabuf.h. The first call loads their module. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "../../modules/dmabuf.h"

/* Returns the descriptor of a new dma-buf, and starts the log again. */
int exporter_new(unsigned int runs, unsigned int order, unsigned int flags);
/* The exporter tells its importers that it is taking the buffer back. */
void exporter_take_back(int dmabuf);
/* Lasts until this process, and those that it has forked, have exited. */
void exporter_watch_key(uint32_t rkey);

/* The text is valid until the next call. */
const char *exporter_log(void);
/* Waits until the log is @text. */
bool exporter_logs(const char *text);

/* Maps any dma-buf, between two pages of ordinary memory. */
uint8_t *dmabuf_map(int dmabuf, size_t length, int protection);

#endif
