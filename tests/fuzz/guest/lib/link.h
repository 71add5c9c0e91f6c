/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The transport of the mock NVMe-oF target. Only one thread uses it. */
#ifndef FUZZ_LINK_H
#define FUZZ_LINK_H

#include <rdma/rdma_cma.h>

#include "../../lib/fuzz.h"

#define CAPSULE_SIZE 64
#define LINK_RECEIVES 16
#define LINK_DATA_SIZE 65536

/* A range of the NVMe host's memory. */
struct remote {
	uint64_t addr;
	uint32_t length;
	uint32_t rkey;
};

struct link {
	struct rdma_cm_id *id; /* NULL while this entry is free */
	struct ibv_cq *send_cq, *recv_cq;
	bool admin;
	bool dead;
	uint8_t capsules[LINK_RECEIVES][CAPSULE_SIZE];

	/* For the target: what Connect named, and the CC property. */
	char nqn[256];
	uint32_t configuration;
	/* The last command's key, and its step. */
	struct remote last;
	unsigned long last_step;
};

/* The buffer that link_post() sends from, and reads into. */
extern uint8_t *link_data;

/*
 * Listens at the rig's address, and returns the port. A request is rejected with
 * random private data if @refuses says so.
 */
unsigned int links_open(bool (*refuses)(void));
void links_close(void);
/* Waits for a command. Returns NULL once links_stop() was called. */
struct link *links_next(uint8_t capsule[CAPSULE_SIZE]);
/* May be called from any thread. */
void links_stop(void);

/* Waits for the completion. A failure ends the link. */
bool link_post(struct link *link, enum ibv_wr_opcode opcode,
	       struct remote remote);
/* The same for a message, with a plain copy of it right behind. */
bool link_send_twice(struct link *link, enum ibv_wr_opcode opcode,
		     struct remote remote);
void link_end(struct link *link);
/* Ends every other link to the same subsystem. */
void link_end_others(const struct link *link);

#endif
