// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Each thread's part of the LRU clock. */
#include "clock.h"

__thread uint32_t lru_ticks __attribute__((tls_model("initial-exec")));
