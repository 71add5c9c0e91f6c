// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The memory monitor that libfabric imports. libfabric asks valid() at every hit.
 *
 * The callbacks name an entry only by its range, its "key", and several domains can
 * cache the same key. So each cached entry has a slot, and a key is valid only while
 * all its slots are. A stale slot stays until its entry has certainly gone.
 *
 * libfabric calls subscribe(), unsubscribe() and valid() under its mm_lock, which
 * thereby guards the hints. notify() takes that lock too, so we call it only from the
 * wrappers of ibv_reg_mr(), which libfabric calls without it.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "../lib/error.h"
#include "fabric-import.h"
#include "fabric.h"
#include "loader.h"
#include "real-verbs.h"
#include "report.h"

#define OLDEST_VERSION FI_VERSION(1, 13)
#define NEWEST_VERSION FI_VERSION(2, 6)
#define HINT_BITS 14
/* A provider may register a few times to probe its device, before any fabric. */
#define MAX_PROBES 4

typedef uint32_t version_fn(void);

/*
 * A key that was valid while a watch had this generation. A generation never repeats,
 * so the hint expires by itself when the watch fires or its slot is released.
 */
struct hint {
	const void *addr;
	size_t len;
	const __u64 *word;
	uint64_t generation;
};

/* The slots of one key. */
struct key {
	uintptr_t start, end;
	unsigned int slots;
	bool stale;
	bool has_mr;
	struct slot *chosen; /* a valid one, if there is any */
};

static struct monitor monitor;
static struct hint *hints;
static pthread_mutex_t attach_lock = PTHREAD_MUTEX_INITIALIZER;
/* fi_version(), which also tells one copy of libfabric from another. */
static version_fn *_Atomic get_version;
static atomic_bool imported, running;
static atomic_uint early_registrations; /* those before any fabric that we saw */
static bool caching_is_off;
static bool refused; /* the last subscribe() failed */

static _Thread_local struct {
	uintptr_t start, end;
	struct ticket ticket;
} last_registration;

static void invalidate(uintptr_t start, uintptr_t end)
{
	if (imported)
		monitor.import_ops->notify(&monitor, (void *)start,
					   end - start);
}

struct registry fabric_registry = {
	.library = "libfabric",
	.invalidate = invalidate,
	.events = &registry_no_events,
};

static struct hint *hint_for(const void *addr, size_t len)
{
	uint64_t hash = ((uintptr_t)addr + len) * 0x9e3779b97f4a7c15ULL;

	return &hints[hash >> (64 - HINT_BITS)];
}

static bool visit_slot(struct interval *range, void *arg)
{
	struct slot *slot = slot_of(range);
	struct key *key = arg;
	bool valid;

	if (slot->key_start != key->start || slot->key_end != key->end)
		return false;
	valid = registry_check_locked(&fabric_registry, slot);
	key->slots++;
	key->stale |= !valid;
	key->has_mr |= !!slot->mr;
	if (valid || !key->chosen)
		key->chosen = slot;
	return false;
}

static struct key examine_locked(struct registry_state *state, const void *addr,
				 size_t len)
{
	struct key key = { .start = (uintptr_t)addr,
			   .end = (uintptr_t)addr + len };

	tree_covering(state->tree, key.start, key.end, visit_slot, &key);
	return key;
}

static __attribute__((noinline)) bool valid_slowly(const void *addr, size_t len)
{
	struct registry_state *state = registry_lock(&fabric_registry);
	struct key key;

	if (!state)
		return false;
	key = examine_locked(state, addr, len);
	if (key.slots && !key.stale)
		*hint_for(addr, len) = (struct hint){
			.addr = addr,
			.len = len,
			.word = &state->watches.table
					 ->words[key.chosen - state->slots],
			.generation = key.chosen->generation,
		};
	/* libfabric drops the entry that it asked about. Here we know which it is. */
	if (key.slots == 1 && key.stale)
		registry_release_locked(&fabric_registry, key.chosen);
	pthread_mutex_unlock(&state->lock);
	return key.slots && !key.stale;
}

static bool monitor_valid(struct monitor *self, const void *addr, size_t len)
{
	const struct hint *hint = hint_for(addr, len);

	(void)self;
	if (hint->addr == addr && hint->len == len && hint->word &&
	    __atomic_load_n(hint->word, __ATOMIC_ACQUIRE) == hint->generation)
		return true;
	return valid_slowly(addr, len);
}

void fabric_registered(uintptr_t start, uintptr_t end, struct ticket ticket)
{
	last_registration.start = start;
	last_registration.end = end;
	last_registration.ticket = ticket;
}

/* A provider that does not use ibv_reg_mr() gets its watch only now. */
static struct slot *claim_locked(uintptr_t start, uintptr_t end)
{
	struct ticket ticket = last_registration.ticket;
	bool seen = last_registration.start <= start &&
		    end <= last_registration.end;

	last_registration.end = 0;
	if (!seen)
		return registry_add_locked(&fabric_registry, start, end);
	if (!ticket.slot || ticket.slot->serial != ticket.serial)
		return NULL;
	return ticket.slot;
}

/* If this fails, libfabric uses the registration once and does not cache it. */
static int monitor_subscribe(struct monitor *self, const void *addr, size_t len)
{
	uintptr_t start = (uintptr_t)addr, end = start + len;
	struct registry_state *state;
	struct slot *slot;

	(void)self;
	refused = true;
	state = len && !caching_is_off ? registry_lock(&fabric_registry) : NULL;
	if (!state)
		return -FI_ENOMEM;
	slot = claim_locked(start, end);
	if (slot) {
		slot->key_start = start;
		slot->key_end = end;
		/* An eviction that is under way has not told libfabric of this entry. */
		slot->serial = ++state->serial;
		hint_for(addr, len)->word = NULL;
		refused = false;
	}
	pthread_mutex_unlock(&state->lock);
	return slot ? 0 : -FI_ENOMEM;
}

/*
 * libfabric calls this since 2.1, and also after a refused subscribe(). A slot that
 * has an MR ends with that MR instead.
 */
static void monitor_unsubscribe(struct monitor *self, const void *addr,
				size_t len)
{
	struct registry_state *state;
	struct key key;

	(void)self;
	if (refused) {
		refused = false;
		return;
	}
	state = registry_lock(&fabric_registry);
	if (!state)
		return;
	key = examine_locked(state, addr, len);
	if (key.slots && !key.has_mr)
		registry_release_locked(&fabric_registry, key.chosen);
	pthread_mutex_unlock(&state->lock);
}

static int monitor_start(struct monitor *self)
{
	(void)self;
	running = true;
	return 0;
}

static void monitor_stop(struct monitor *self)
{
	(void)self;
	running = false;
}

static int import_monitor(open_fn *open)
{
	static struct monitor_ops ops = {
		.size = sizeof(ops),
		.start = monitor_start,
		.stop = monitor_stop,
		.subscribe = monitor_subscribe,
		.unsubscribe = monitor_unsubscribe,
		.valid = monitor_valid,
	};
	const char *setting = getenv("FI_MR_CACHE_MONITOR");
	struct fid *cache;
	int ret;

	/* An import overrides the variable, so we have to honour this value. */
	if (setting && !strcmp(setting, "disabled"))
		caching_is_off = true;
	hints = map_wiped_on_fork(sizeof(*hints) << HINT_BITS);
	if (!hints)
		return -FI_ENOMEM;
	ret = open(OLDEST_VERSION, "mr_cache", NULL, 0, 0, &cache, NULL);
	if (ret)
		return ret;
	monitor.fid.fclass = MONITOR_CLASS;
	monitor.export_ops = &ops;
	ret = cache->ops->bind(cache, &monitor.fid, 0);
	fi_close(cache);
	return ret;
}

struct version {
	char text[16];
};

static struct version version_text(uint32_t version)
{
	struct version v;

	snprintf(v.text, sizeof(v.text), "%u.%u", FI_MAJOR(version),
		 FI_MINOR(version));
	return v;
}

static void import_or_warn(open_fn *open, uint32_t version)
{
	int ret;

	caching_is_off = version > NEWEST_VERSION;
	ret = open ? import_monitor(open) : -FI_ENOSYS;
	imported = !ret;
	if (ret)
		warn_once("libfabric %s is not protected: %s",
			  version_text(version).text,
			  ret == -FI_EBUSY ?
				  "another memory monitor is in use" :
			  ret == -FI_ENOSYS ?
				  "it cannot import a memory monitor" :
				  strerror(-ret));
	else if (version > NEWEST_VERSION)
		warn_once("libfabric %s will cache no registration: rdmareg knows %s to %s",
			  version_text(version).text,
			  version_text(OLDEST_VERSION).text,
			  version_text(NEWEST_VERSION).text);
}

/* libfabric must have initialised itself, or that would override the import. */
static void attach(const void *caller)
{
	version_fn *get = loader_find("libfabric", "fi_version", NULL, caller);
	open_fn *open;

	if (!get)
		return;
	open = loader_find_beside(get, "fi_open");
	pthread_mutex_lock(&attach_lock);
	if (!get_version) {
		import_or_warn(open, get());
		get_version = get;
	}
	pthread_mutex_unlock(&attach_lock);
	if (get != get_version)
		warn_once("of two copies of libfabric, the second is not protected");
}

/* Whether the provider uses libfabric's common cache, UCX's, or none. */
static bool is_known_provider(const char *name)
{
	static const char *const known[] = { "verbs", "efa", "cxi", "ucx",
					     "tcp",   "net", "udp", "sockets",
					     "shm",   "sm2", "lnx" };
	/* The core provider comes first, as in "verbs;ofi_rxm". */
	size_t length = strcspn(name, ";");

	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++)
		if (length == strlen(known[i]) &&
		    !strncasecmp(name, known[i], length))
			return true;
	return !strncmp(name, "ofi_", strlen("ofi_")) ||
	       !strncmp(name, "off_", strlen("off_"));
}

/* No domain, and so no cache, exists before the first fabric. */
static int fabric_opened(int ret, const struct fi_fabric_attr *attr,
			 const void *caller)
{
	const char *object = loader_name_at(caller);

	if (ret)
		return ret;
	attach(caller);
	real_verbs_find();
	if (attr->prov_name && !is_known_provider(attr->prov_name))
		warn_once("libfabric's provider %s may have a cache that is not protected",
			  rr_escape(attr->prov_name).s);
	/* Open MPI 5 builds its BTLs into libopen-pal. */
	if (loader_name_is(object, "mca_btl_ofi") ||
	    loader_name_is(object, "libopen-pal"))
		warn_once("the cache of Open MPI's btl/ofi is not protected; use --mca btl ^ofi");
	return 0;
}

int fi_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric,
	      void *context)
{
	typeof(fi_fabric) *real = loader_find("libfabric", __func__,
					      "FABRIC_1.1", CALLER);

	return fabric_opened(real ? real(attr, fabric, context) : -FI_ENOSYS,
			     attr, CALLER);
}

int fi_fabric2(struct fi_info *info, struct fid_fabric **fabric, uint64_t flags,
	       void *context)
{
	typeof(fi_fabric2) *real = loader_find("libfabric", __func__,
					       "FABRIC_1.8", CALLER);

	if (!real)
		return -FI_ENOSYS;
	if (!info)
		return -FI_EINVAL;
	return fabric_opened(real(info, fabric, flags, context),
			     info->fabric_attr, CALLER);
}

/* fi_getparams() is the public call that does least besides initialising. */
static void initialise(const void *library)
{
	typeof(fi_getparams) *get = loader_find_beside(library, "fi_getparams");
	typeof(fi_freeparams) *put = loader_find_beside(library,
							"fi_freeparams");
	struct fi_param *params;
	int count;

	if (get && put && !get(&params, &count))
		put(params);
}

/* Open MPI imports a monitor that guesses. Ours goes first, and it does without. */
int fi_open(uint32_t version, const char *name, void *attr, size_t attr_len,
	    uint64_t flags, struct fid **fid, void *context)
{
	open_fn *real = loader_find("libfabric", __func__, "FABRIC_1.5",
				    CALLER);

	if (!real)
		return -FI_ENOSYS;
	if (name && !strcasecmp(name, "mr_cache")) {
		initialise(real);
		attach(CALLER);
	}
	return real(version, name, attr, attr_len, flags, fid, context);
}

static void warn_bypassed(void)
{
	warn_once("libfabric is not protected: it is called around the wrappers");
}

bool fabric_wants_watch(void)
{
	if (!get_version && ++early_registrations > MAX_PROBES)
		warn_bypassed();
	return imported && running && !caching_is_off;
}

bool fabric_report(void)
{
	if (imported)
		registry_report(&fabric_registry,
				version_text(get_version()).text);
	else if (get_version)
		report("did not protect libfabric %s",
		       version_text(get_version()).text);
	else if (early_registrations)
		report("did not protect libfabric");
	return get_version || early_registrations;
}

void fabric_exit(void)
{
	if (early_registrations && !get_version)
		warn_bypassed();
	/* A debug build of libfabric asserts that the import has been closed. */
	if (!running && atomic_exchange(&imported, false))
		fi_close(&monitor.fid);
}
