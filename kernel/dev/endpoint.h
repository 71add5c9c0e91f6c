/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the handlers of listeners, conns and dgrams share. */
#ifndef RDMAREG_DEV_ENDPOINT_H
#define RDMAREG_DEV_ENDPOINT_H

#include "../transport/endpoint.h"
#include "dev.h"

/* The object of either is its struct, which starts with the endpoint. */
extern const struct rdmareg_kind rdmareg_conn_kind;
extern const struct rdmareg_kind rdmareg_dgram_kind;

/* Refuses a controlled Q_Key to a caller who may not use one. */
int rdmareg_qkey_check(u32 qkey, struct rdmareg_error *err);

#endif
