/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Making up ioctls: a good one, changes to it, and the bounds on those. */
#ifndef FUZZ_CALLS_H
#define FUZZ_CALLS_H

#include "../../../selftests/lib/scene.h"
#include "../../lib/fuzz.h"

#define WORLD_HANDLES 4096

struct object {
	enum rdmareg_type type; /* 0 for a free handle */
	uint64_t length; /* of a region or arena */
};

/* What the descriptor must hold, going by the calls that succeeded. */
struct world {
	struct scene scene;
	struct object objects[WORLD_HANDLES];
	uint32_t end; /* above every handle that was ever given */
	bool listens; /* the scene's listener is untouched */
	struct rdmareg_sockaddr own_listener, peer_listener;
	struct rdmareg_address_attr address;
	struct rdmareg_sender sender;
};

void calls_map_memory(void);
void call_build(struct world *world, struct call *call);
void call_mutate(const struct world *world, struct call *call);
/*
 * Every address becomes the rig's own, every wait short, and no pointer leads
 * to the fuzzer's own state.
 */
void call_confine(const struct world *world, struct call *call);

#endif
