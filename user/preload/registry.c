// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * One rule keeps a cache from going stale: a slot is released only when the library
 * cannot hit its registration any more. Either it is being deregistered, or the
 * library has been told to drop it.
 *
 * UCX and libfabric call us under their own locks, so state->lock is a leaf. Nothing
 * under it calls the loader, or a library. The exception is the one mmap() of the table,
 * which a library may have hooked, but no cache acts on a new mapping.
 *
 * state->drain_lock is held while the library is told of fired watches, and
 * registry->drained moves only afterwards. A thread whose change is still being passed on
 * by another thread therefore finds the registry not quiet, and waits for the lock.
 * The libraries' invalidation paths are made to run inside any munmap(), so they take
 * none of the locks that our callers hold.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../lib/error.h"
#include "registry.h"
#include "report.h"

#define DEFAULT_WATCHES 16384
#define DRAIN_BATCH 64

/*
 * A program may close our descriptor and get its number back for another file, even
 * for another watch table. F_SETSIG marks the open file as ours. The signal is never
 * sent, since O_ASYNC is not set.
 */
#define FILE_MARK SIGSTOP

const __u64 registry_no_events;

void *map_wiped_on_fork(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	if (!madvise(memory, size, MADV_WIPEONFORK))
		return memory;
	munmap(memory, size);
	return NULL;
}

static uint32_t wanted_size(void)
{
	const char *text = getenv("RDMAREG_RUN_WATCHES");
	unsigned long size;
	char *end;

	if (!text)
		return DEFAULT_WATCHES;
	size = strtoul(text, &end, 10);
	if (!*end && size && size <= RDMAREG_WATCH_MAX_SLOTS)
		return size;
	warn_once("RDMAREG_RUN_WATCHES is '%s', not a number from 1 to %u; using %u",
		  rr_escape(text).s, RDMAREG_WATCH_MAX_SLOTS, DEFAULT_WATCHES);
	return DEFAULT_WATCHES;
}

static struct registry_state *create_state(struct registry *registry)
{
	struct registry_state *state, *other = NULL;
	uint32_t unset = 0;
	size_t bytes;

	atomic_compare_exchange_strong(&registry->size, &unset, wanted_size());
	bytes = sizeof(*state) + registry->size * sizeof(*state->slots);
	state = map_wiped_on_fork(bytes);
	if (!state)
		return NULL;
	if (atomic_compare_exchange_strong(&registry->state, &other, state))
		return state;
	munmap(state, bytes);
	return other;
}

struct registry_state *registry_lock(struct registry *registry)
{
	struct registry_state *state = registry->state;

	if (!state)
		state = create_state(registry);
	if (state)
		pthread_mutex_lock(&state->lock);
	return state;
}

/* A program that was started with a standard stream closed may still write to it. */
static void leave_standard_streams(struct watches *watches)
{
	int low = watches->fd;

	if (low > STDERR_FILENO)
		return;
	watches->fd = fcntl(low, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(low);
}

static void open_table(struct registry *registry)
{
	struct registry_state *state = registry->state;

	if (watches_open(&state->watches, registry->size,
			 RDMAREG_WATCH_TABLE_VERBS)) {
		watches_close(&state->watches, true);
		rr_cannot("watch memory");
		report("warning: %s; %s will cache no registration",
		       rdmareg_last_error(), registry->library);
		state->broken = true;
		return;
	}
	leave_standard_streams(&state->watches);
	fcntl(state->watches.fd, F_SETSIG, FILE_MARK);
	registry->events = &state->watches.table->events;
}

/* Whether ioctls can be made. Watches that are set outlive the descriptor. */
static bool has_descriptor(struct registry *registry)
{
	struct registry_state *state = registry->state;

	if (!state->broken && !state->watches.table) {
		int cancel;

		pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
		open_table(registry);
		pthread_setcancelstate(cancel, NULL);
	}
	if (!state->broken && fcntl(state->watches.fd, F_GETSIG) != FILE_MARK) {
		report("warning: the program closed %s; %s will cache no more registrations",
		       RDMAREG_WATCH_PATH, registry->library);
		state->broken = true;
	}
	return !state->broken;
}

static uint32_t index_of(const struct registry_state *state,
			 const struct slot *slot)
{
	return slot - state->slots;
}

static bool is_armed(const struct registry_state *state,
		     const struct slot *slot)
{
	return watch_generation(&state->watches, index_of(state, slot)) ==
	       slot->generation;
}

static bool is_in_tree(const struct slot *slot)
{
	return slot->state == SLOT_LIVE || slot->state == SLOT_STALE;
}

static bool is_full(const struct registry *registry)
{
	return !registry->state->free &&
	       registry->state->used == registry->size;
}

void registry_release_locked(struct registry *registry, struct slot *slot)
{
	struct registry_state *state = registry->state;

	if (is_in_tree(slot))
		tree_remove(&state->tree, &slot->range);
	if (has_descriptor(registry))
		watch_clear(&state->watches, index_of(state, slot));
	*slot = (struct slot){ .next_free = state->free };
	state->free = slot;
}

/* Drops state->lock while it tells the library. */
static void evict_locked(struct registry *registry, struct slot *slot)
{
	uintptr_t start = slot->range.start, end = slot->range.end;
	struct registry_state *state = registry->state;
	uint64_t serial = slot->serial;

	pthread_mutex_unlock(&state->lock);
	registry->invalidate(start, end);
	pthread_mutex_lock(&state->lock);
	if (slot->serial == serial)
		registry_release_locked(registry, slot);
}

/* We do not see the hits in UCX's cache, so the slots simply take turns. */
static void make_room_locked(struct registry *registry)
{
	struct registry_state *state = registry->state;

	for (uint32_t i = 0; i < registry->size && is_full(registry); i++) {
		struct slot *slot = &state->slots[state->hand];

		state->hand = (state->hand + 1) % registry->size;
		if (is_in_tree(slot))
			evict_locked(registry, slot);
	}
}

static struct slot *begin_locked(struct registry *registry, uintptr_t start,
				 uintptr_t end)
{
	struct registry_state *state = registry->state;
	struct slot *slot = state->free;

	if (is_full(registry) || !has_descriptor(registry))
		return NULL;
	if (slot)
		state->free = slot->next_free;
	else
		slot = &state->slots[state->used++];
	slot->range.start = start;
	slot->range.end = end;
	slot->state = SLOT_REGISTERING;
	slot->serial = ++state->serial;
	slot->generation = watch_set(&state->watches, index_of(state, slot),
				     start, end);
	if (slot->generation)
		return slot;
	registry_release_locked(registry, slot);
	return NULL;
}

struct slot *registry_begin(struct registry *registry, uintptr_t start,
			    uintptr_t end)
{
	struct registry_state *state = registry_lock(registry);
	struct slot *slot;

	if (!state)
		return NULL;
	make_room_locked(registry);
	slot = begin_locked(registry, start, end);
	pthread_mutex_unlock(&state->lock);
	return slot;
}

static void publish_locked(struct registry_state *state, struct slot *slot)
{
	slot->state = SLOT_LIVE;
	tree_insert(&state->tree, &slot->range);
	state->watched++;
}

static void warn_unwatched(struct registry *registry)
{
	if (!registry->state || !registry->state->broken)
		warn_once("cannot set a watch; %s does not cache a registration that has none",
			  registry->library);
}

struct slot *registry_add_locked(struct registry *registry, uintptr_t start,
				 uintptr_t end)
{
	struct slot *slot = begin_locked(registry, start, end);

	if (slot)
		publish_locked(registry->state, slot);
	else
		warn_unwatched(registry);
	return slot;
}

struct mr_query {
	const void *mr;
	uintptr_t start, end;
};

static bool is_of_mr(struct interval *range, void *arg)
{
	const struct mr_query *query = arg;

	return slot_of(range)->mr == query->mr &&
	       range->start == query->start && range->end == query->end;
}

static void forget_locked(struct registry *registry, const void *mr,
			  uintptr_t start, uintptr_t end)
{
	struct mr_query query = { mr, start, end };
	struct interval *range = tree_covering(registry->state->tree, start,
					       end, is_of_mr, &query);

	if (range)
		registry_release_locked(registry, slot_of(range));
}

struct ticket registry_finish(struct registry *registry, struct slot *slot,
			      const void *mr, bool writable)
{
	struct registry_state *state = registry->state;
	struct ticket ticket = {};

	if (!slot) {
		if (mr)
			warn_unwatched(registry);
		return ticket;
	}
	pthread_mutex_lock(&state->lock);
	if (mr && has_descriptor(registry)) {
		/* An earlier MR at this address was deregistered around us. */
		forget_locked(registry, mr, slot->range.start, slot->range.end);
		watch_record(&state->watches, index_of(state, slot), writable);
	}
	/* If the watch has fired already, we cannot know which pages were pinned. */
	if (mr && !state->broken && is_armed(state, slot)) {
		slot->mr = mr;
		publish_locked(state, slot);
		ticket = (struct ticket){ slot, slot->serial };
	} else {
		registry_release_locked(registry, slot);
	}
	pthread_mutex_unlock(&state->lock);
	return ticket;
}

void registry_forget(struct registry *registry, const void *mr, uintptr_t start,
		     uintptr_t end)
{
	struct registry_state *state = registry->state;

	if (!state)
		return;
	pthread_mutex_lock(&state->lock);
	forget_locked(registry, mr, start, end);
	pthread_mutex_unlock(&state->lock);
}

/* fork(), NUMA balancing and mprotect() fire a watch, but leave pinned pages alone. */
bool registry_check_locked(struct registry *registry, struct slot *slot)
{
	struct registry_state *state = registry->state;

	if (slot->state == SLOT_STALE)
		return false;
	if (is_armed(state, slot))
		return true;
	if (has_descriptor(registry)) {
		uint64_t generation = watch_check(&state->watches,
						  index_of(state, slot));

		if (generation) {
			slot->generation = generation;
			return true;
		}
	}
	slot->state = SLOT_STALE;
	state->caught++;
	return false;
}

static void drain_slot_locked(struct registry *registry, struct slot *slot)
{
	/* registry_finish() will look at a slot that is still registering. */
	if (is_in_tree(slot) && !registry_check_locked(registry, slot))
		evict_locked(registry, slot);
}

static void drain_locked(struct registry *registry)
{
	struct registry_state *state = registry->state;
	uint32_t fired[DRAIN_BATCH];
	int count;

	do {
		count = has_descriptor(registry) ?
				watches_take_fired(&state->watches, fired,
						   DRAIN_BATCH) :
				-EBADF;
		for (int i = 0; i < count; i++)
			drain_slot_locked(registry, &state->slots[fired[i]]);
	} while (count == DRAIN_BATCH);

	/* Without the kernel's list, the table itself shows what has fired. */
	for (uint32_t i = 0; count < 0 && i < state->used; i++)
		drain_slot_locked(registry, &state->slots[i]);
}

void registry_drain(struct registry *registry)
{
	/* A program's own handler of UCX's memory events may call UCX again. */
	static _Thread_local bool draining;
	struct registry_state *state;
	int saved = errno;
	uint64_t events;

	if (draining || registry_is_quiet(registry))
		return;
	state = registry->state;
	draining = true;
	pthread_mutex_lock(&state->drain_lock);
	events = watches_fire_count(&state->watches);
	if (events != registry->drained) {
		pthread_mutex_lock(&state->lock);
		drain_locked(registry);
		pthread_mutex_unlock(&state->lock);
		registry->drained = events;
	}
	pthread_mutex_unlock(&state->drain_lock);
	draining = false;
	errno = saved;
}

void registry_flush(struct registry *registry)
{
	struct registry_state *state = registry->state;

	if (!state)
		return;
	pthread_mutex_lock(&state->lock);
	for (uint32_t i = 0; i < state->used; i++)
		if (is_in_tree(&state->slots[i]))
			evict_locked(registry, &state->slots[i]);
	pthread_mutex_unlock(&state->lock);
}

void registry_after_fork(struct registry *registry)
{
	registry->events = &registry_no_events;
	registry->drained = 0;
}

void registry_report(struct registry *registry, const char *version)
{
	struct registry_state *state = registry->state;

	report("protected %s %s: %" PRIu64 " registrations watched, %" PRIu64
	       " stale entries caught",
	       registry->library, version, state ? state->watched : 0,
	       state ? state->caught : 0);
}
