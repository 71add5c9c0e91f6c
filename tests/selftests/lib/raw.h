/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_RAW_H
#define SELFTESTS_RAW_H

#include <stdbool.h>
#include <stdint.h>

#include <rdmareg.h>

/* One ioctl, made without the library, and room for what it points to. */
struct call {
	unsigned int nr;
	union {
		struct rdmareg_ioc hdr;
		struct rdmareg_ioc_list list;
		struct rdmareg_ioc_list_holders holders;
		struct rdmareg_ioc_query query;
		struct rdmareg_ioc_domain_create domain;
		struct rdmareg_ioc_region_create region;
		struct rdmareg_ioc_arena_create arena;
		struct rdmareg_ioc_arena_import import;
		struct rdmareg_ioc_arena_region cut;
		struct rdmareg_ioc_deadline deadline;
		struct rdmareg_ioc_batch batch;
		struct rdmareg_ioc_address_create address;
		struct rdmareg_ioc_address_resolve resolve;
		struct rdmareg_ioc_address_reply reply;
		struct rdmareg_ioc_listen listen;
		struct rdmareg_ioc_accept accept;
		struct rdmareg_ioc_connect connect;
		struct rdmareg_ioc_dgram_create dgram;
		struct rdmareg_ioc_submit submit;
		struct rdmareg_ioc_reap reap;
		struct rdmareg_ioc_receive receive;
		struct rdmareg_ioc_ready ready;
		struct rdmareg_ioc_attach attach;
		struct rdmareg_ioc_attach_arena attach_arena;
		struct rdmareg_ioc_watch_table watch_table;
		struct rdmareg_ioc_watch watch;
		struct rdmareg_ioc_watch_events watch_events;
		struct rdmareg_ioc_watch_frames frames;
		uint8_t bytes[4096 + 8];
	};
	union {
		struct rdmareg_device_info device;
		struct rdmareg_gid_info gid;
		struct rdmareg_entry entry;
		struct rdmareg_holder holder;
		struct rdmareg_listener_info listener;
		struct rdmareg_region_info region;
		struct rdmareg_arena_info arena;
		struct rdmareg_address_info address;
		struct rdmareg_endpoint_info endpoint;
		struct rdmareg_span_info span;
		struct rdmareg_watch_info watches;
		uint32_t slot, handle;
		struct rdmareg_ioc_region item;
		uint8_t token[RDMAREG_TOKEN_SIZE];
		struct rdmareg_ioc_op op;
		struct rdmareg_ioc_event event;
		struct rdmareg_completion completion;
		uint8_t bytes[4096 + 8];
	} data;
	struct rdmareg_error err;
};

struct field {
	size_t offset, size;
};

struct ioctl_spec {
	const char *name;
	unsigned int nr;
	size_t size;
	/* The types that the header's handle may have, as bits; 0 for no handle. */
	unsigned int types;
	unsigned int flags;
	bool has_outputs;
	/* It belongs to /dev/rdmareg-watch. */
	bool watch;
	/* Where the new handle is returned, or 0. */
	size_t out_handle;
	/* The size of an element of the array after the header, or 0. */
	size_t element;
	bool reads_elements;
	/* How many bytes the struct and the element have gained since release. */
	size_t growth, element_growth;
	/* Besides the header's; the list ends with an empty field. */
	struct field reserved[3];
};

#define IOCTL_COUNT 44

extern const struct ioctl_spec ioctl_specs[IOCTL_COUNT];

const struct ioctl_spec *ioctl_spec(unsigned int nr);

int raw_open(void);
int raw_open_watch(void);
/* Fills the header, and points an array at one element in call->data. */
void call_init(struct call *call, unsigned int nr, uint32_t handle);
/* These return 0 or a negative errno; "at" passes arg in the struct's place. */
int call_make(int fd, struct call *call);
int call_make_at(int fd, struct call *call, void *arg);
bool call_works(int fd, struct call *call);
bool call_gave(const struct call *call, int ret, int errnum, int cause);
/* Ends the test on failure; returns the new handle, if there is one. */
uint32_t call_must(int fd, struct call *call);

uint32_t raw_domain(int fd);
uint32_t raw_arena(int fd, void *addr, size_t length);
uint32_t raw_region(int fd, uint32_t domain, void *addr, size_t length);

#endif
