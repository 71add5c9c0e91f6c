// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Arenas, which are pinned memory that regions are cut from. Once cut, a region
 * belongs to region.c, and only the kernel knows that it holds the arena.
 *
 * An arena has no domain whose descriptor it could use, and a cache may keep
 * thousands of arenas. So they all share one descriptor, which is open for as
 * long as there is an arena. file_lock guards it, and is never held across an
 * ioctl.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "objects.h"

static pthread_mutex_t file_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rr_arena_file *shared_file;
static bool watching_forks;

/*
 * The parent's descriptor is of no use to the child, which opens its own. The lock
 * is not taken before fork(), because a cache holds its own locks around it.
 */
static void reset_in_child(void)
{
	pthread_mutex_init(&file_lock, NULL);
	shared_file = NULL;
}

static int open_shared_file(void)
{
	struct rr_arena_file *file = calloc(1, sizeof(*file));
	int fd;

	if (!file)
		return rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
	fd = rr_open();
	if (fd < 0) {
		free(file);
		return fd;
	}
	file->fd = fd;
	shared_file = file;
	return 0;
}

/* This runs at load time, so that no fork() can come between it and the lock's use. */
__attribute__((constructor)) static void watch_forks(void)
{
	watching_forks = !pthread_atfork(NULL, NULL, reset_in_child);
}

static struct rr_arena_file *get_file(void)
{
	struct rr_arena_file *file = NULL;
	int cancel;

	if (!watching_forks) {
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		return NULL;
	}
	/* open() is a cancellation point. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	pthread_mutex_lock(&file_lock);
	if (shared_file || !open_shared_file()) {
		file = shared_file;
		file->refs++;
	}
	pthread_mutex_unlock(&file_lock);
	pthread_setcancelstate(cancel, NULL);
	return file;
}

static void put_file(struct rr_arena_file *file)
{
	int cancel;
	bool last;

	pthread_mutex_lock(&file_lock);
	last = !--file->refs;
	if (last && shared_file == file)
		shared_file = NULL;
	pthread_mutex_unlock(&file_lock);
	if (!last)
		return;
	/* close() is a cancellation point, and a cache must not be unwound here. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel);
	rr_close(file->fd, 0);
	pthread_setcancelstate(cancel, NULL);
	free(file);
}

/* Makes an ioctl that stores a new arena's handle in *@handle. */
static struct rdmareg_arena *create(unsigned long request,
				    struct rdmareg_ioc *hdr, uint32_t size,
				    const uint32_t *handle, uint64_t length)
{
	struct rdmareg_arena *arena = malloc(sizeof(*arena));
	struct rr_arena_file *file;

	if (!arena) {
		rr_fail(RDMAREG_CAUSE_NO_MEMORY, 0, 0);
		return NULL;
	}
	file = get_file();
	if (file && !rr_ioctl(file->fd, request, hdr, size)) {
		*arena = (struct rdmareg_arena){
			.refs = 1,
			.handle = *handle,
			.file = file,
			.length = length,
		};
		return arena;
	}
	if (file)
		put_file(file);
	free(arena);
	return NULL;
}

struct rdmareg_arena *rdmareg_arena_create(void *addr, size_t length,
					   unsigned int access)
{
	struct rdmareg_ioc_arena_create cmd = {
		.addr = (uintptr_t)addr,
		.length = length,
		.access = access,
	};
	char rights[RDMAREG_ACCESS_TEXT_MAX];
	struct rdmareg_arena *arena;

	arena = create(RDMAREG_IOC_ARENA_CREATE, &cmd.hdr, sizeof(cmd),
		       &cmd.out_handle, length);
	if (arena) {
		arena->addr = addr;
		return arena;
	}
	rdmareg_access_format(access, rights, sizeof(rights));
	rr_cannot("make an arena of %zu bytes at 0x%" PRIxPTR " for %s", length,
		  (uintptr_t)addr, rights);
	return NULL;
}

struct rdmareg_arena *rdmareg_arena_import(int dmabuf_fd, uint64_t offset,
					   uint64_t length, unsigned int access)
{
	struct rdmareg_ioc_arena_import cmd = {
		.offset = offset,
		.length = length,
		.fd = dmabuf_fd,
		.access = access,
	};
	char rights[RDMAREG_ACCESS_TEXT_MAX];
	struct rdmareg_arena *arena;

	arena = create(RDMAREG_IOC_ARENA_IMPORT, &cmd.hdr, sizeof(cmd),
		       &cmd.out_handle, length);
	if (arena)
		return arena;
	rdmareg_access_format(access, rights, sizeof(rights));
	rr_cannot("import %" PRIu64 " bytes at offset %" PRIu64
		  " of descriptor %d for %s",
		  length, offset, dmabuf_fd, rights);
	return NULL;
}

static struct rdmareg_region *try_region(struct rdmareg_arena *arena,
					 struct rdmareg_domain *domain,
					 const struct rdmareg_window_attr *attr)
{
	struct rdmareg_ioc_arena_region cmd = {
		.hdr.flags = attr->flags,
		.offset = attr->offset,
		.length = attr->length,
		.iova = attr->iova,
		.deadline_ms = attr->deadline_ms,
		.arena_fd = arena->file->fd,
		.arena = arena->handle,
		.access = attr->access,
		.conn = attr->conn ? attr->conn->ep.handle : 0,
	};
	struct rdmareg_region *region;

	region = rr_domain_create_object(domain, sizeof(*region),
					 RDMAREG_IOC_ARENA_REGION, &cmd.hdr,
					 sizeof(cmd));
	if (!region)
		return NULL;
	rr_region_init(region, domain,
		       &(struct rdmareg_region_attr){
			       .flags = RDMAREG_REGION_CREATE_IOVA,
			       .addr = rr_addr_at(arena->addr, attr->offset),
			       .length = attr->length,
			       .iova = cmd.out_iova,
			       .access = attr->access,
		       },
		       &(struct rdmareg_ioc_region){
			       .out_handle = cmd.out_handle,
			       .out_lkey = cmd.out_lkey,
			       .out_rkey = cmd.out_rkey,
		       });
	return region;
}

static struct rdmareg_region *
make_region(struct rdmareg_arena *arena, struct rdmareg_domain *domain,
	    const struct rdmareg_window_attr *attr)
{
	char rights[RDMAREG_ACCESS_TEXT_MAX];
	struct rdmareg_region *region = NULL;

	if (!arena)
		rr_missing("arena");
	else if (attr->reserved || attr->reserved_ptr)
		rr_fail(RDMAREG_CAUSE_RESERVED, 0, 0);
	else if (domain && attr->conn && attr->conn->ep.domain != domain)
		rr_fail(RDMAREG_CAUSE_OTHER_DOMAIN, 0, 0);
	else
		region = try_region(arena, domain, attr);
	if (region)
		return region;

	rdmareg_access_format(attr->access, rights, sizeof(rights));
	rr_cannot("cut %" PRIu64 " bytes at offset %" PRIu64
		  " from an arena for %s on %s",
		  attr->length, attr->offset, rights, rr_device(domain));
	return NULL;
}

struct rdmareg_region *rdmareg_arena_region(struct rdmareg_arena *arena,
					    struct rdmareg_domain *domain,
					    uint64_t offset, size_t length,
					    unsigned int access)
{
	struct rdmareg_window_attr attr = {
		.offset = offset,
		.length = length,
		.access = access,
	};

	return make_region(arena, domain, &attr);
}

struct rdmareg_region *
rdmareg_arena_region_attr(struct rdmareg_arena *arena,
			  struct rdmareg_domain *domain,
			  const struct rdmareg_window_attr *attr)
{
	struct rdmareg_window_attr copy;

	if (attr ? rr_copy_attr(&copy, sizeof(copy), attr,
				RDMAREG_REGION_CREATE_IOVA) :
		   rr_missing("attr")) {
		rr_cannot("cut a region from an arena on %s",
			  rr_device(domain));
		return NULL;
	}
	return make_region(arena, domain, &copy);
}

static int arena_cannot(const char *verb, const struct rdmareg_arena *arena)
{
	if (!arena) {
		rr_missing("arena");
		return rr_cannot("%s an arena", verb);
	}
	return rr_cannot("%s the arena of %" PRIu64 " bytes", verb,
			 arena->length);
}

struct rdmareg_arena *rdmareg_arena_get(struct rdmareg_arena *arena)
{
	if (arena)
		rr_ref(&arena->refs);
	else
		arena_cannot("hold", NULL);
	return arena;
}

int rdmareg_arena_put(struct rdmareg_arena *arena)
{
	struct rdmareg_error details;
	int ret;

	if (!arena || !rr_unref(&arena->refs))
		return 0;
	ret = rr_try_destroy(arena->file->fd, arena->handle, &details);
	if (ret) {
		rr_fail_details(&details, -ret);
		arena_cannot("release", arena);
	}
	put_file(arena->file);
	free(arena);
	return ret;
}

int rdmareg_arena_revoke(struct rdmareg_arena *arena)
{
	if (!arena ||
	    rr_command(arena->file->fd, RDMAREG_IOC_REVOKE, arena->handle))
		return arena_cannot("revoke", arena);
	return 0;
}

int rdmareg_arena_query(struct rdmareg_arena *arena,
			struct rdmareg_arena_info *info, size_t size)
{
	if (!arena || rr_query(arena->file->fd, RDMAREG_IOC_QUERY_ARENA,
			       arena->handle, info, size))
		return arena_cannot("query", arena);
	return 0;
}
