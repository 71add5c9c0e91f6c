/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The ioctl handlers, for the table in ioctl.c. */
#ifndef RDMAREG_DEV_HANDLERS_H
#define RDMAREG_DEV_HANDLERS_H

#include "call.h"

/* ioctl-address.c */
int rdmareg_ioctl_address_create(struct rdmareg_call *call);
int rdmareg_ioctl_address_resolve(struct rdmareg_call *call);
int rdmareg_ioctl_address_reply(struct rdmareg_call *call);
int rdmareg_ioctl_query_address(struct rdmareg_call *call);

/* ioctl-arena.c */
int rdmareg_ioctl_arena_create(struct rdmareg_call *call);
int rdmareg_ioctl_arena_import(struct rdmareg_call *call);
int rdmareg_ioctl_query_arena(struct rdmareg_call *call);

/* ioctl-domain.c */
int rdmareg_ioctl_domain_create(struct rdmareg_call *call);
int rdmareg_ioctl_query_device(struct rdmareg_call *call);

/* ioctl-endpoint.c */
int rdmareg_ioctl_listen(struct rdmareg_call *call);
int rdmareg_ioctl_accept(struct rdmareg_call *call);
int rdmareg_ioctl_connect(struct rdmareg_call *call);
int rdmareg_ioctl_dgram_create(struct rdmareg_call *call);
int rdmareg_ioctl_shutdown(struct rdmareg_call *call);
int rdmareg_ioctl_query_endpoint(struct rdmareg_call *call);
int rdmareg_ioctl_ready(struct rdmareg_call *call);
/* Refuses a controlled Q_Key unless the caller has CAP_NET_RAW. */
int rdmareg_qkey_check(u32 qkey, struct rdmareg_error *err);

/* ioctl-handle.c */
int rdmareg_ioctl_destroy(struct rdmareg_call *call);
int rdmareg_ioctl_revoke(struct rdmareg_call *call);

/* ioctl-list.c */
int rdmareg_ioctl_list_devices(struct rdmareg_call *call);
int rdmareg_ioctl_list_gids(struct rdmareg_call *call);
int rdmareg_ioctl_list_objects(struct rdmareg_call *call);
int rdmareg_ioctl_list_listeners(struct rdmareg_call *call);
int rdmareg_ioctl_list_holders(struct rdmareg_call *call);
int rdmareg_ioctl_list_arenas(struct rdmareg_call *call);

/* ioctl-queue.c */
int rdmareg_ioctl_submit(struct rdmareg_call *call);
int rdmareg_ioctl_reap(struct rdmareg_call *call);
int rdmareg_ioctl_receive(struct rdmareg_call *call);

/* ioctl-region.c */
int rdmareg_ioctl_region_create(struct rdmareg_call *call);
int rdmareg_ioctl_window_create(struct rdmareg_call *call);
int rdmareg_ioctl_arena_region(struct rdmareg_call *call);
int rdmareg_ioctl_region_create_batch(struct rdmareg_call *call);
int rdmareg_ioctl_region_destroy_batch(struct rdmareg_call *call);
int rdmareg_ioctl_deadline(struct rdmareg_call *call);
int rdmareg_ioctl_query_region(struct rdmareg_call *call);
int rdmareg_ioctl_query_token(struct rdmareg_call *call);

/* ioctl-span.c */
int rdmareg_ioctl_attach(struct rdmareg_call *call);
int rdmareg_ioctl_attach_arena(struct rdmareg_call *call);
int rdmareg_ioctl_query_span(struct rdmareg_call *call);

#endif
