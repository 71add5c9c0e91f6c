/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef SELFTESTS_SCENE_H
#define SELFTESTS_SCENE_H

#include <pthread.h>

#include "arenas.h"
#include "raw.h"

#define SCENE_QKEY 0x1234
#define SCENE_DMABUF_PAGES 4
#define SNAPSHOT_ENTRIES 64

/* One of every object behind one descriptor, and a peer behind another. */
struct scene {
	int fd, watch_fd;
	int dmabuf; /* -1 until an import is staged, which needs root */
	uint32_t domain, region, address, listener, conn, dgram;
	uint8_t *memory;
	uint32_t qpn;

	struct {
		int fd;
		uint32_t domain, listener, rkey;
		uint8_t *memory;
		/* The domain's number in listings. */
		uint32_t number;
		pthread_t acceptor, connector;
		bool connecting;
	} peer;
};

void scene_open(struct scene *scene);
void scene_close(struct scene *scene);
/* The descriptor that has this ioctl. */
int scene_fd(const struct scene *scene, unsigned int nr);
uint32_t scene_handle(const struct scene *scene, enum rdmareg_type type);

/*
 * Prepares a call that would succeed, with whatever it waits for under way.
 * The calls about spans need rig_publish().
 */
void scene_stage(struct scene *scene, struct call *call, unsigned int nr);
/* After a staged call succeeded: did it do its job? */
bool scene_shows_effect(struct scene *scene, struct call *call);

/* A valid operation for the conn, or a send for the dgram. */
struct rdmareg_ioc_op scene_op(const struct scene *scene,
			       enum rdmareg_opcode opcode, bool dgram);

/* All that can be seen of the scene, except the peer's side. */
struct snapshot {
	struct rdmareg_entry entries[SNAPSHOT_ENTRIES];
	uint64_t handles;
	size_t pinned;
	struct arena_totals arenas;
	uint32_t requests;
};

void scene_snapshot(const struct scene *scene, struct snapshot *snapshot);
bool scene_is_unchanged(const struct scene *scene,
			const struct snapshot *before);

#endif
