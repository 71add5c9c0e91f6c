// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * UCX never asks whether a cached registration is valid, and its lookup is inlined.
 * So every UCP call that can look a buffer up is wrapped, and first passes on the
 * changes that UCX has not heard of. UCX's own hooks in libc stay in place.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../lib/error.h"
#include "loader.h"
#include "real-verbs.h"
#include "report.h"
#include "ucx.h"

/* The minor versions of UCX 1 whose caches are known to work as described here. */
#define OLDEST_MINOR 13
#define NEWEST_MINOR 22

#define UCS_ERR_UNSUPPORTED (-22)

typedef void *ptr;
typedef int8_t status; /* ucs_status_t is a packed enum */
typedef void unmap_fn(void *address, size_t length);
typedef void version_fn(unsigned int *major, unsigned int *minor,
			unsigned int *release);

/* ucp_get_version(), which also tells one copy of libucp from another. */
static version_fn *_Atomic get_version;
static unmap_fn *_Atomic vm_munmap;
static atomic_bool
	started; /* a context was made through our ucp_init_version() */
static atomic_bool must_not_cache; /* a lookup might not pass through a wrapper */
static atomic_bool bypassed;
static _Thread_local bool starting;

/*
 * UCP's cache may be stacked on UCT's. Between the invalidations of the two, another
 * thread can fill UCP's from the old entry in UCT's. The second pass removes that.
 */
static void invalidate(uintptr_t start, uintptr_t end)
{
	unmap_fn *unmap = vm_munmap;

	for (int pass = 0; unmap && pass < 2; pass++)
		unmap((void *)start, end - start);
}

struct registry ucx_registry = {
	.library = "UCX",
	.invalidate = invalidate,
	.events = &registry_no_events,
};

bool ucx_is_started(void)
{
	return started;
}

static bool is_part_of_ucx(const char *object)
{
	return loader_name_is(object, "libucp") ||
	       !strncmp(object, "libuct", strlen("libuct")) ||
	       !strncmp(object, "libucx_", strlen("libucx_"));
}

static struct rr_text describe(const char *object)
{
	return rr_escape(*object ? object : "the program");
}

static void *find_call(const char *name, const void *caller);

#include "ucx-wrappers.def"

static void check_import(const char *object, const char *symbol)
{
	if (strncmp(symbol, "ucp_", strlen("ucp_")) != 0 ||
	    is_part_of_ucx(object))
		return;
	for (size_t i = 0; i < sizeof(known_calls) / sizeof(*known_calls); i++)
		if (!strcmp(symbol, known_calls[i]))
			return;
	must_not_cache = true;
	warn_once("%s uses %s(), which rdmareg does not know; UCX will cache no registration",
		  describe(object).s, rr_escape(symbol).s);
}

/* Looks for UCP calls that we do not wrap, if an object was loaded since last time. */
static void check_imports(void)
{
	static _Atomic unsigned long long checked;
	unsigned long long generation = loader_generation();

	if (checked == generation)
		return;
	loader_visit_imports(check_import);
	if (must_not_cache)
		registry_flush(&ucx_registry);
	checked = generation;
}

static void note_bypass(const void *caller)
{
	if (!vm_munmap)
		vm_munmap = loader_find_beside(caller, "ucm_vm_munmap");
	bypassed = true;
	warn_once("UCX is called around the wrappers, through UCT or dlsym(); %s",
		  vm_munmap ? "it will cache no registration" :
			      "it is not protected");
}

bool ucx_may_cache(const void *caller)
{
	if (!started) {
		note_bypass(caller);
		return false;
	}
	check_imports();
	return !must_not_cache;
}

struct version {
	unsigned int major, minor, release;
	char text[36];
};

static struct version version_of(version_fn *get)
{
	struct version v;

	get(&v.major, &v.minor, &v.release);
	snprintf(v.text, sizeof(v.text), "%u.%u.%u", v.major, v.minor,
		 v.release);
	return v;
}

/* Returns false if @caller has no libucp, or another one than we forward to. */
static bool attach(const void *caller)
{
	version_fn *get = loader_find("libucp", "ucp_get_version", NULL,
				      caller);
	version_fn *first = NULL;
	struct version version;
	unmap_fn *unmap;

	if (!get)
		return false;
	unmap = loader_find_beside(get, "ucm_vm_munmap");
	if (!get_version)
		vm_munmap = unmap;
	if (!atomic_compare_exchange_strong(&get_version, &first, get)) {
		if (first != get)
			warn_once("of two copies of UCX, the second cannot start");
		return first == get;
	}

	version = version_of(get);
	if (!unmap) {
		warn_once("UCX %s is not protected: it has no ucm_vm_munmap()",
			  version.text);
	} else if (version.major != 1 || version.minor < OLDEST_MINOR ||
		   version.minor > NEWEST_MINOR) {
		must_not_cache = true;
		warn_once("UCX %s will cache no registration: rdmareg knows 1.%d to 1.%d",
			  version.text, OLDEST_MINOR, NEWEST_MINOR);
	}
	return true;
}

static void *find_call(const char *name, const void *caller)
{
	int saved = errno;
	void *call = NULL;

	if (get_version || attach(caller))
		call = loader_find("libucp", name, NULL, get_version);
	if (!call)
		warn_once("%s() was called, but no library defines it", name);
	errno = saved;
	return call;
}

status ucp_init_version(unsigned int major, unsigned int minor,
			const void *params, const void *config, void *context)
{
	typeof(ucp_init_version) *real;
	status ret;

	real = attach(CALLER) ? find_call(__func__, CALLER) : NULL;
	if (!real)
		return UCS_ERR_UNSUPPORTED;
	find_wrapped_calls();
	check_imports();
	started = true;
	starting = true;
	ret = real(major, minor, params, config, context);
	starting = false;
	if (loader_has("libuct_knem") && !access("/dev/knem", R_OK | W_OK))
		warn_once("UCX's knem transport is not protected; add ^knem to UCX_TLS");
	return ret;
}

/*
 * Every context opens its memory domains here, so this shows the ones that were made
 * around us. UCT's data path is inlined in its callers, and cannot be wrapped.
 */
status uct_md_open(void *component, const char *name, const void *config,
		   void *md)
{
	const char *object = loader_name_at(CALLER);
	typeof(uct_md_open) *real = loader_find("libuct", __func__, NULL,
						CALLER);

	if (!real)
		return UCS_ERR_UNSUPPORTED;
	real_verbs_find();
	if (loader_name_is(object, "libucp") && !starting) {
		note_bypass(CALLER);
		must_not_cache = true;
		registry_flush(&ucx_registry);
	} else if (!is_part_of_ucx(object)) {
		warn_once("%s uses UCT directly; what it transfers that way is not protected",
			  describe(object).s);
	}
	return real(component, name, config, md);
}

bool ucx_report(void)
{
	if (!started) {
		if (bypassed)
			report("did not protect UCX");
		return bypassed;
	}
	if (vm_munmap)
		registry_report(&ucx_registry, version_of(get_version).text);
	else
		report("did not protect UCX %s", version_of(get_version).text);
	return true;
}
