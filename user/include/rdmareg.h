/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef RDMAREG_H
#define RDMAREG_H

#include <stddef.h>
#include <stdint.h>
#include <sys/socket.h>

#include <linux/rdmareg.h>

#ifdef __cplusplus
extern "C" {
#endif

/**
 * DOC: Conventions
 *
 * On failure, constructors return NULL and set errno. Other calls return 0, or
 * a count where documented, or a negative errno. In both cases
 * rdmareg_last_cause() and rdmareg_last_error() give the reason, and
 * &enum rdmareg_cause lists the errno of each cause.
 *
 * Any thread may make any call on an object that it holds. No call on an object
 * may start, or still be running, when the object is closed or its last
 * reference is put. No call is safe in a signal handler. A child of fork() can
 * only close or put the objects that it inherited, and doing so does not affect
 * the parent.
 *
 * If an attribute struct starts with ``size``, set that to the struct's sizeof.
 * Zero selects the default of every other field. Calls that fill in a struct
 * also take its size. Both kinds of struct can therefore grow: every released
 * size stays valid, and any trailing bytes that this library does not know must
 * be zero (E2BIG). All other structs have a fixed size, and grow into their
 * reserved fields.
 *
 * Timeouts are in milliseconds. With 0 a call does not wait for a peer, and
 * with a negative timeout it waits without limit. A wait fails with ETIMEDOUT
 * when the time runs out, and with EINTR when a signal handler runs. After the
 * device is removed, objects can still be closed and put, and all other calls
 * give ENODEV.
 *
 * A key is live while the device accepts it. Once it is revoked, no peer can
 * reach the memory through it. An address is a shared, reference-counted
 * address handle (AH). An endpoint is a conn (a reliable connection) or a dgram
 * (an unreliable datagram QP).
 */

struct rdmareg_address;
struct rdmareg_arena;
struct rdmareg_conn;
struct rdmareg_dgram;
struct rdmareg_driver;
struct rdmareg_domain;
struct rdmareg_listener;
struct rdmareg_region;
struct rdmareg_span;

/**
 * rdmareg_last_cause() - get the cause of this thread's last failure
 *
 * Return: An &enum rdmareg_cause. Successful calls do not change it.
 */
int rdmareg_last_cause(void);

/**
 * rdmareg_last_error() - describe this thread's last failure as text
 *
 * Return: One line with no newline, which includes the failed call's arguments.
 * It is valid until this thread's next failure.
 */
const char *rdmareg_last_error(void);

/**
 * rdmareg_last_details() - get the details of this thread's last failure
 *
 * Return: The details, valid until this thread's next failure.
 */
const struct rdmareg_error *rdmareg_last_details(void);

/**
 * rdmareg_cause_name() - name a cause
 * @cause: an &enum rdmareg_cause
 *
 * Return: A constant such as "memlock-zero", or "unknown".
 */
const char *rdmareg_cause_name(int cause);

/**
 * rdmareg_access_format() - write rights as text
 * @access: &enum rdmareg_access; undefined bits are shown in hexadecimal
 * @buf: gets the text, such as "local-write,remote-read", or "local-read" if no
 *	flag is set
 * @size: the size of @buf; %RDMAREG_ACCESS_TEXT_MAX is always enough
 *
 * Return: 0, or -ENOBUFS if the text was truncated.
 */
int rdmareg_access_format(unsigned int access, char *buf, size_t size);

/**
 * rdmareg_access_parse() - read rights from text
 * @text: names of rights, separated by commas, bars or spaces. Case is ignored,
 *	and "_" may be written for "-"
 * @access: gets the &enum rdmareg_access
 *
 * Return: 0, or -EINVAL if a name is unknown or there is no name.
 */
int rdmareg_access_parse(const char *text, unsigned int *access);

/**
 * rdmareg_list_devices() - list the RDMA devices
 * @devices: gets an array, which the caller frees with free()
 * @size: the size of one element
 *
 * Return: The number of elements, or a negative errno.
 */
int rdmareg_list_devices(struct rdmareg_device_info **devices, size_t size);

/**
 * rdmareg_list_gids() - list the GIDs of a domain's device
 * @domain: the domain
 * @gids: gets an array, which the caller frees with free()
 * @size: the size of one element
 *
 * Return: The number of elements, or a negative errno.
 */
int rdmareg_list_gids(struct rdmareg_domain *domain,
		      struct rdmareg_gid_info **gids, size_t size);

/**
 * rdmareg_list_objects() - list the domains, each followed by its objects
 * @entries: gets an array, which the caller frees with free()
 * @size: the size of one element
 *
 * The list has the domains of this user's processes, in this PID namespace or
 * below it. With CAP_SYS_ADMIN it also has all other domains, without their
 * keys.
 *
 * Return: The number of elements, or a negative errno.
 */
int rdmareg_list_objects(struct rdmareg_entry **entries, size_t size);

/**
 * rdmareg_list_listeners() - list the listeners of processes
 * @listeners: gets an array, which the caller frees with free()
 * @size: the size of one element
 *
 * The list covers the same processes as rdmareg_list_objects().
 *
 * Return: The number of elements, or a negative errno.
 */
int rdmareg_list_listeners(struct rdmareg_listener_info **listeners,
			   size_t size);

/**
 * rdmareg_list_arenas() - list the arenas
 * @arenas: gets an array, which the caller frees with free()
 * @size: the size of one element
 *
 * The list covers the same processes and drivers as rdmareg_list_objects().
 *
 * Return: The number of elements, or a negative errno.
 */
int rdmareg_list_arenas(struct rdmareg_arena_info **arenas, size_t size);

/**
 * rdmareg_list_watch_tables() - list the watch tables, which caches create
 * @tables: gets an array, which the caller frees with free()
 * @size: the size of one element
 *
 * This call needs only the watch module. It lists the tables of this user's
 * processes in the caller's PID namespace, or with CAP_SYS_ADMIN all tables.
 *
 * Return: The number of elements, or a negative errno.
 */
int rdmareg_list_watch_tables(struct rdmareg_watch_info **tables, size_t size);

/**
 * rdmareg_list_holders() - list what holds the regions of a domain
 * @domain: the domain's number in rdmareg_list_objects(). For a domain that is
 *	not shown there, the list is empty
 * @holders: gets an array, which the caller frees with free()
 * @size: the size of one element
 *
 * A driver's own references are not listed. They account for the rest of a
 * region's ``holders`` count.
 *
 * Return: The number of elements, or a negative errno.
 */
int rdmareg_list_holders(uint32_t domain, struct rdmareg_holder **holders,
			 size_t size);

/**
 * struct rdmareg_domain_attr - selects a device, which must match each member
 * @size: the size of this struct
 * @flags: none is defined
 * @device: the device's name, or NULL
 * @ip: a local IP address of the device, or a remote address that it can reach;
 *	or NULL
 */
struct rdmareg_domain_attr {
	uint32_t size;
	uint32_t flags;
	const char *device;
	const struct sockaddr *ip;
};

/**
 * rdmareg_domain_open() - create a protection domain
 * @device: the device's name, or NULL for the only device
 *
 * The peer of any conn in a domain can guess all of the domain's keys. So give
 * each peer its own domain, unless the peers trust each other. A domain uses
 * one file descriptor.
 *
 * Return: The domain, or NULL: ENOENT if the module is not loaded, EACCES,
 * ENODEV, or ENOTUNIQ if @device is NULL and there are several devices.
 */
struct rdmareg_domain *rdmareg_domain_open(const char *device);

/**
 * rdmareg_domain_open_attr() - create a domain on a device, by name or IP address
 * @attr: which device
 *
 * Return: As rdmareg_domain_open().
 */
struct rdmareg_domain *
rdmareg_domain_open_attr(const struct rdmareg_domain_attr *attr);

/**
 * rdmareg_domain_get() - take another reference, for rdmareg_domain_close()
 * @domain: the domain
 *
 * Return: @domain.
 */
struct rdmareg_domain *rdmareg_domain_get(struct rdmareg_domain *domain);

/**
 * rdmareg_domain_close() - drop a reference; its objects keep the domain alive
 * @domain: the domain, or NULL
 */
void rdmareg_domain_close(struct rdmareg_domain *domain);

/**
 * rdmareg_domain_revoke() - revoke every key in a domain, which stays usable
 * @domain: the domain
 *
 * Return: As rdmareg_region_revoke().
 */
int rdmareg_domain_revoke(struct rdmareg_domain *domain);

/**
 * rdmareg_domain_query_device() - get the name and limits of a domain's device
 * @domain: the domain
 * @info: filled in
 * @size: the size of @info
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_domain_query_device(struct rdmareg_domain *domain,
				struct rdmareg_device_info *info, size_t size);

/**
 * rdmareg_domain_fd() - borrow a domain's descriptor, for poll() or epoll
 * @domain: the domain
 *
 * The descriptor is readable while a conn or dgram of the domain has a
 * completion or a message, or has ended. rdmareg_domain_ready() tells which
 * endpoints those are.
 *
 * Return: The descriptor. Do not close it.
 */
int rdmareg_domain_fd(const struct rdmareg_domain *domain);

/**
 * struct rdmareg_event - a conn or dgram that is ready; fixed size
 * @conn: the conn, or NULL
 * @dgram: the dgram, or NULL
 * @context: from its &struct rdmareg_endpoint_attr
 * @events: &enum rdmareg_event_flags
 * @reserved: zero
 */
struct rdmareg_event {
	struct rdmareg_conn *conn;
	struct rdmareg_dgram *dgram;
	void *context;
	uint32_t events;
	uint32_t reserved;
};

/**
 * rdmareg_domain_ready() - list the conns and dgrams that are ready
 * @domain: the domain
 * @events: filled in, with each endpoint at most once
 * @max: the number of elements in the array
 *
 * The call does not wait, and idle endpoints add nothing to its cost. An
 * endpoint is listed for as long as it is ready. Endpoints that do not fit in
 * @events come first in the next call. After the device is removed, every
 * endpoint is listed as ended.
 *
 * An event holds no reference to its endpoint, so do not let another thread
 * close the endpoint while you use the event.
 *
 * Return: The number of events, which may be 0, or a negative errno.
 */
int rdmareg_domain_ready(struct rdmareg_domain *domain,
			 struct rdmareg_event *events, unsigned int max);

/**
 * struct rdmareg_region_attr - how to register memory
 * @size: the size of this struct
 * @flags: %RDMAREG_REGION_CREATE_IOVA
 * @addr: the first byte
 * @length: in bytes
 * @iova: with that flag, the address at which the keys reach the first byte. It
 *	must have the same page offset as @addr. Default: @addr
 * @access: &enum rdmareg_access
 * @reserved: zero
 * @conn: a conn of the domain, on which to post a fast registration. Required
 *	with %RDMAREG_DEVICE_NEEDS_QP
 * @release: optional. Called once, by the last put, after the key is revoked
 *	and the pages are unpinned, so it may free the memory. It is called even
 *	after the device was removed. The last put may happen inside a reap or
 *	rdmareg_conn_close(); no lock is held. It is not called if creation
 *	fails, if the key could not be revoked, or in a child of fork()
 * @context: the argument of @release
 * @reserved_ptr: NULL
 * @deadline_ms: 0, or as for rdmareg_region_set_deadline()
 */
struct rdmareg_region_attr {
	uint32_t size;
	uint32_t flags;
	void *addr;
	size_t length;
	uint64_t iova;
	uint32_t access;
	uint32_t reserved;
	struct rdmareg_conn *conn;
	void (*release)(void *context);
	void *context;
	void *reserved_ptr;
	uint64_t deadline_ms;
};

/**
 * rdmareg_region_create() - pin and register memory
 * @domain: the domain, which the region keeps alive
 * @addr: the first byte
 * @length: in bytes
 * @access: &enum rdmareg_access
 *
 * The keys reach the pages that are mapped now, even if the range is later
 * unmapped. The pages are charged to RLIMIT_MEMLOCK.
 *
 * Return: A region with one reference, or NULL: EINVAL or EOPNOTSUPP for a bad
 * argument, EFAULT if the range is not suitably mapped, EMSGSIZE if it is too
 * large, ENOMEM if RLIMIT_MEMLOCK would be exceeded, or EPERM if that limit is
 * zero.
 */
struct rdmareg_region *rdmareg_region_create(struct rdmareg_domain *domain,
					     void *addr, size_t length,
					     unsigned int access);

/**
 * rdmareg_region_create_attr() - pin and register memory, with options
 * @domain: the domain
 * @attr: the memory and options
 *
 * Return: As rdmareg_region_create().
 */
struct rdmareg_region *
rdmareg_region_create_attr(struct rdmareg_domain *domain,
			   const struct rdmareg_region_attr *attr);

/**
 * rdmareg_region_create_batch() - register many buffers in one call, all or none
 * @domain: the domain
 * @attrs: the buffers. All elements must have the same ``size`` and ``conn``
 *	members
 * @count: how many, at most %RDMAREG_BATCH_MAX
 * @regions: gets one region for each buffer, each with one reference; all NULL
 *	after a failure
 *
 * Return: 0, or the negated errno of rdmareg_region_create(). The index in
 * rdmareg_last_details() then names the buffer at fault.
 */
int rdmareg_region_create_batch(struct rdmareg_domain *domain,
				const struct rdmareg_region_attr *attrs,
				unsigned int count,
				struct rdmareg_region **regions);

/**
 * rdmareg_region_put_batch() - drop a reference to each of many regions
 * @regions: regions or windows of one domain; any may be NULL
 * @count: how many, at most %RDMAREG_BATCH_MAX
 *
 * The call makes one system call, plus more for each region that has a release
 * callback.
 *
 * Return: 0. -EINVAL for a bad @count, or -EXDEV for regions of different
 * domains; then no reference was dropped. Any other result is an error of
 * rdmareg_region_put(), and every reference was still dropped.
 */
int rdmareg_region_put_batch(struct rdmareg_region *const *regions,
			     unsigned int count);

/**
 * struct rdmareg_window_attr - how to create a window, or an arena's region
 * @size: the size of this struct
 * @flags: %RDMAREG_REGION_CREATE_IOVA
 * @offset: its first byte in the parent or arena
 * @length: in bytes
 * @iova: with that flag, the address at which the keys reach the first byte. It
 *	must have the same page offset as that byte. Default: that byte's iova
 *	in the parent, or as for rdmareg_arena_region()
 * @deadline_ms: 0, or as for rdmareg_region_set_deadline()
 * @access: &enum rdmareg_access
 * @reserved: zero
 * @conn: as in &struct rdmareg_region_attr
 * @reserved_ptr: NULL
 */
struct rdmareg_window_attr {
	uint32_t size;
	uint32_t flags;
	uint64_t offset;
	uint64_t length;
	uint64_t iova;
	uint64_t deadline_ms;
	uint32_t access;
	uint32_t reserved;
	struct rdmareg_conn *conn;
	void *reserved_ptr;
};

/**
 * rdmareg_window_create() - give part of a region keys of its own
 * @parent: a region with %RDMAREG_ACCESS_MW_BIND, which the window keeps alive
 * @offset: the window's first byte in @parent
 * @length: in bytes
 * @access: &enum rdmareg_access
 *
 * A window is a region, so the region calls query, revoke and put it. Revoking
 * @parent also revokes the window. A window may have rights that @parent lacks.
 * But a writable window needs %RDMAREG_ACCESS_LOCAL_WRITE in @parent, and then
 * gets that right too. A window pins no additional memory.
 *
 * Return: A region with one reference, or NULL: ERANGE if the window is not
 * inside @parent; EINVAL or EOPNOTSUPP for bad rights of the window or of
 * @parent; EKEYREVOKED or EKEYEXPIRED if @parent is revoked or expired.
 */
struct rdmareg_region *rdmareg_window_create(struct rdmareg_region *parent,
					     size_t offset, size_t length,
					     unsigned int access);

/**
 * rdmareg_window_create_attr() - create a window, with options
 * @parent: a region with %RDMAREG_ACCESS_MW_BIND
 * @attr: the part and options
 *
 * Return: As rdmareg_window_create().
 */
struct rdmareg_region *
rdmareg_window_create_attr(struct rdmareg_region *parent,
			   const struct rdmareg_window_attr *attr);

/**
 * rdmareg_arena_create() - pin memory once, for many regions
 * @addr: the first byte
 * @length: in bytes; no device limits it
 * @access: the most rights that its regions may have: any of LOCAL_WRITE and the
 *	three remote rights
 *
 * An arena has no domain, no device and no key. It holds the pages that are
 * mapped now, and charges them to RLIMIT_MEMLOCK once. All arenas of a process
 * share one file descriptor.
 *
 * Return: An arena with one reference, or NULL: as rdmareg_region_create(); ENOENT
 * if the module is not loaded; or EINTR if a signal handler without SA_RESTART
 * runs while more than 2 MiB are being pinned.
 */
struct rdmareg_arena *rdmareg_arena_create(void *addr, size_t length,
					   unsigned int access);

/**
 * rdmareg_arena_import() - make an arena of part of a dma-buf, such as GPU memory
 * @dmabuf_fd: the dma-buf, which the caller may close afterwards
 * @offset: the first byte in it
 * @length: in bytes
 * @access: as for rdmareg_arena_create()
 *
 * The exporter is asked to pin and map the buffer for a device when the first
 * region is cut on that device, so its refusal shows only then. Nothing is
 * charged to RLIMIT_MEMLOCK. If the exporter takes the buffer back, the arena is
 * revoked.
 *
 * Return: An arena with one reference, or NULL: EBADF if the descriptor is not a
 * dma-buf, ERANGE, EACCES if the descriptor's mode does not allow the rights, or
 * EINVAL or EOPNOTSUPP for a bad argument.
 */
struct rdmareg_arena *rdmareg_arena_import(int dmabuf_fd, uint64_t offset,
					   uint64_t length,
					   unsigned int access);

/**
 * rdmareg_arena_region() - cut a region from an arena
 * @arena: the arena, which the region keeps pinned until its last put
 * @domain: any domain of this process, on any device
 * @offset: the region's first byte in @arena
 * @length: in bytes. The device's max_fast_length always fits, and more does if
 *	the memory allows one of its larger page_sizes
 * @access: rights that @arena has, and any of MW_BIND, ZERO_BASED and
 *	RELAXED_ORDERING
 *
 * The result is an ordinary region, but it pins nothing, and revoking it unpins
 * nothing. Its iova is its address. In a dma-buf, its iova is 2^32 plus its
 * offset in the dma-buf, and rdmareg_region_addr() gives NULL.
 *
 * Return: A region with one reference, or NULL: ERANGE if it is not inside
 * @arena, EACCES if @arena lacks a right, EMSGSIZE if it is too large,
 * EKEYREVOKED if @arena is revoked, EPERM if @arena is another process's,
 * EOPNOTSUPP if a software device cannot use the dma-buf, or the exporter's error.
 */
struct rdmareg_region *rdmareg_arena_region(struct rdmareg_arena *arena,
					    struct rdmareg_domain *domain,
					    uint64_t offset, size_t length,
					    unsigned int access);

/**
 * rdmareg_arena_region_attr() - cut a region from an arena, with options
 * @arena: the arena
 * @domain: any domain of this process
 * @attr: the part and options, such as a deadline
 *
 * Return: As rdmareg_arena_region().
 */
struct rdmareg_region *
rdmareg_arena_region_attr(struct rdmareg_arena *arena,
			  struct rdmareg_domain *domain,
			  const struct rdmareg_window_attr *attr);

/**
 * rdmareg_arena_get() - take another reference
 * @arena: the arena
 *
 * Return: @arena.
 */
struct rdmareg_arena *rdmareg_arena_get(struct rdmareg_arena *arena);

/**
 * rdmareg_arena_put() - drop a reference
 * @arena: the arena, or NULL
 *
 * Its regions and spans keep working. The memory is unpinned once the arena and
 * all of those have been put.
 *
 * Return: 0 or a negative errno. The reference is dropped in both cases.
 */
int rdmareg_arena_put(struct rdmareg_arena *arena);

/**
 * rdmareg_arena_revoke() - revoke every key of an arena, and unpin it for good
 * @arena: the arena, which the caller must still put, as it must its regions
 *
 * Return: As rdmareg_region_revoke().
 */
int rdmareg_arena_revoke(struct rdmareg_arena *arena);

/**
 * rdmareg_arena_query() - describe an arena
 * @arena: the arena
 * @info: filled in
 * @size: the size of @info
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_arena_query(struct rdmareg_arena *arena,
			struct rdmareg_arena_info *info, size_t size);

/**
 * rdmareg_region_get() - take another reference
 * @region: the region
 *
 * Return: @region.
 */
struct rdmareg_region *rdmareg_region_get(struct rdmareg_region *region);

/**
 * rdmareg_region_put() - drop a reference
 * @region: the region, or NULL
 *
 * The last put revokes the key, unpins the memory and calls the release
 * callback. A submitted operation holds a reference until it is reaped.
 *
 * Return: 0 or a negative errno. The reference is dropped in both cases.
 */
int rdmareg_region_put(struct rdmareg_region *region);

/**
 * rdmareg_region_revoke() - revoke and unpin a region, even while others hold it
 * @region: the region, which the caller must still put. Its windows are revoked
 *	too
 *
 * A connection that is using one of the keys, or uses one later, ends.
 *
 * Return: 0, also if the region was already revoked, or a negative errno.
 */
int rdmareg_region_revoke(struct rdmareg_region *region);

/**
 * rdmareg_region_set_deadline() - set, move or clear a region's deadline
 * @region: a region or window
 * @deadline_ms: the time from now after which the kernel revokes the region,
 *	even if this process is stopped; or 0 for no deadline. Time spent in
 *	suspend counts
 *
 * The key is revoked shortly after the deadline, never before it. Do not rely
 * on that until rdmareg_region_query() shows %RDMAREG_REGION_REVOKED, or
 * rdmareg_region_revoke() has succeeded.
 *
 * Return: 0; -EKEYEXPIRED if the old deadline has passed; -EKEYREVOKED.
 */
int rdmareg_region_set_deadline(struct rdmareg_region *region,
				uint64_t deadline_ms);

/**
 * rdmareg_region_query() - get a region's keys, range, rights and state
 * @region: the region
 * @info: filled in. Its ``holders`` counts the references in this library
 * @size: the size of @info
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_region_query(struct rdmareg_region *region,
			 struct rdmareg_region_info *info, size_t size);

/**
 * rdmareg_region_lkey() - get the local key
 * @region: the region
 *
 * Return: The key.
 */
uint32_t rdmareg_region_lkey(const struct rdmareg_region *region);

/**
 * rdmareg_region_rkey() - get the remote key
 * @region: the region
 *
 * Return: The key, or 0 if the region has no remote right.
 */
uint32_t rdmareg_region_rkey(const struct rdmareg_region *region);

/**
 * rdmareg_region_iova() - get the address by which keys reach the first byte
 * @region: the region
 *
 * Return: The iova.
 */
uint64_t rdmareg_region_iova(const struct rdmareg_region *region);

/**
 * rdmareg_region_addr() - get the buffer
 * @region: the region
 *
 * Return: Its first byte.
 */
void *rdmareg_region_addr(const struct rdmareg_region *region);

/**
 * rdmareg_region_length() - get the length
 * @region: the region
 *
 * Return: The length in bytes.
 */
size_t rdmareg_region_length(const struct rdmareg_region *region);

/**
 * rdmareg_region_access() - get the rights
 * @region: the region
 *
 * Return: The &enum rdmareg_access that was given, plus any right that a window
 * gets implicitly.
 */
unsigned int rdmareg_region_access(const struct rdmareg_region *region);

/**
 * rdmareg_region_token() - get what a peer needs to reach a region or window
 * @region: the region
 * @token: filled in
 *
 * Return: 0; -EINVAL if the region has no remote right; -EKEYREVOKED or
 * -EKEYEXPIRED.
 */
int rdmareg_region_token(struct rdmareg_region *region,
			 struct rdmareg_token *token);

/**
 * rdmareg_token_slice() - narrow a token to a part of its range
 * @token: the token
 * @offset: the offset of the part in the token's range
 * @length: in bytes
 * @slice: filled in; may be @token
 *
 * The slice has the same key, so its holder can still reach the whole range. To
 * limit a peer to a part, use a window.
 *
 * Return: 0; -ERANGE if the part is not inside the range; -EINVAL if it is
 * empty; or an error of rdmareg_token_encode() if @token is invalid.
 */
int rdmareg_token_slice(const struct rdmareg_token *token, uint64_t offset,
			uint64_t length, struct rdmareg_token *slice);

/**
 * rdmareg_token_encode() - write a token's binary form
 * @token: the token
 * @buf: gets %RDMAREG_TOKEN_SIZE bytes, at any alignment
 * @size: the size of @buf
 *
 * Return: 0, or -ENOBUFS if @buf is too small. -EINVAL, -EOVERFLOW or
 * -EOPNOTSUPP if the token could not describe any region.
 */
int rdmareg_token_encode(const struct rdmareg_token *token, void *buf,
			 size_t size);

/**
 * rdmareg_token_decode() - read a token's binary form
 * @buf: the bytes, which need not be trusted
 * @size: the size of @buf, which must be exactly %RDMAREG_TOKEN_SIZE
 * @token: filled in on success
 *
 * Return: 0; -EBADMSG; -EPROTONOSUPPORT for another version of the format; or
 * an error of rdmareg_token_encode() if the decoded token is invalid.
 */
int rdmareg_token_decode(const void *buf, size_t size,
			 struct rdmareg_token *token);

/**
 * rdmareg_token_format() - write a token as one word of text
 * @token: the token
 * @buf: gets the text, with no newline
 * @size: the size of @buf; %RDMAREG_TOKEN_TEXT_MAX is always enough
 *
 * Return: As rdmareg_token_encode().
 */
int rdmareg_token_format(const struct rdmareg_token *token, char *buf,
			 size_t size);

/**
 * rdmareg_token_parse() - read a token from text
 * @text: the text. Case and surrounding white space are ignored
 * @token: filled in on success
 *
 * Return: As rdmareg_token_decode().
 */
int rdmareg_token_parse(const char *text, struct rdmareg_token *token);

/**
 * rdmareg_address_create() - get an address from attributes
 * @domain: the domain, which the address keeps alive
 * @attr: the attributes
 * @timeout_ms: for finding the next hop's MAC address
 *
 * Equal requests share one address handle in the device, which stays cached after
 * its last put.
 *
 * Return: An address with a reference for the caller, or NULL: EINVAL or
 * EDESTADDRREQ for a bad attribute, EADDRNOTAVAIL for an empty GID index,
 * ENETUNREACH, EHOSTUNREACH, ENOBUFS if the neighbour table is full, or ENOSPC
 * if all of the device's address handles are in use.
 */
struct rdmareg_address *
rdmareg_address_create(struct rdmareg_domain *domain,
		       const struct rdmareg_address_attr *attr, int timeout_ms);

/**
 * rdmareg_address_resolve() - get an address from an IP address
 * @domain: a domain on a RoCE device
 * @dst: the destination
 * @attr: options, or NULL. Its ``dst`` member is ignored
 * @timeout_ms: for finding the next hop's MAC address
 *
 * The call looks up a route through the domain's device. The address uses that
 * route's source GID and hop limit, and RoCE v2.
 *
 * Return: As rdmareg_address_create(); EXDEV if only another device has a
 * route.
 */
struct rdmareg_address *
rdmareg_address_resolve(struct rdmareg_domain *domain,
			const struct sockaddr *dst,
			const struct rdmareg_resolve_attr *attr,
			int timeout_ms);

/**
 * rdmareg_address_reply() - get an address for replying to a datagram
 * @domain: the domain
 * @sender: from rdmareg_dgram_receive()
 * @timeout_ms: for finding the next hop's MAC address
 *
 * The address has the datagram's traffic class and flow label, and the route's
 * hop limit.
 *
 * Return: As rdmareg_address_create().
 */
struct rdmareg_address *
rdmareg_address_reply(struct rdmareg_domain *domain,
		      const struct rdmareg_sender *sender, int timeout_ms);

/**
 * rdmareg_address_get() - take another reference
 * @address: the address
 *
 * Return: @address.
 */
struct rdmareg_address *rdmareg_address_get(struct rdmareg_address *address);

/**
 * rdmareg_address_put() - drop a reference; each send in flight holds its own
 * @address: the address, or NULL
 *
 * Return: 0 or a negative errno. The reference is dropped in both cases.
 */
int rdmareg_address_put(struct rdmareg_address *address);

/**
 * rdmareg_address_query() - describe an address
 * @address: the address
 * @info: filled in
 * @size: the size of @info
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_address_query(struct rdmareg_address *address,
			  struct rdmareg_address_info *info, size_t size);

/**
 * struct rdmareg_listener_attr - options of a listener
 * @size: the size of this struct
 * @flags: none is defined
 * @backlog: how many connection requests can wait; more are refused. Default
 *	16, at most 1024
 * @tos: the type of service of its conns. Default: the peer's on RoCE
 * @reserved: zero
 */
struct rdmareg_listener_attr {
	uint32_t size;
	uint32_t flags;
	uint32_t backlog;
	uint8_t tos;
	uint8_t reserved[3];
};

/**
 * rdmareg_listener_open() - listen for connections, in rdma_cm's TCP space
 * @local: the local IP address and port. The address may be a wildcard, and
 *	port 0 picks a free port
 * @attr: options, or NULL
 *
 * Return: The listener, or NULL: EADDRINUSE, EADDRNOTAVAIL, or EACCES for a
 * privileged port.
 */
struct rdmareg_listener *
rdmareg_listener_open(const struct sockaddr *local,
		      const struct rdmareg_listener_attr *attr);

/**
 * rdmareg_listener_shutdown() - stop listening, and wake waiting accepts
 * @listener: the listener, which must still be closed
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_listener_shutdown(struct rdmareg_listener *listener);

/**
 * rdmareg_listener_close() - free a listener; its accepted conns stay open
 * @listener: the listener, or NULL
 */
void rdmareg_listener_close(struct rdmareg_listener *listener);

/**
 * rdmareg_listener_query() - describe a listener, including its port
 * @listener: the listener
 * @info: filled in
 * @size: the size of @info
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_listener_query(struct rdmareg_listener *listener,
			   struct rdmareg_endpoint_info *info, size_t size);

/**
 * rdmareg_listener_fd() - borrow a listener's descriptor, for poll() or epoll
 * @listener: the listener
 *
 * Return: A descriptor that is readable while a connection request waits. Do
 * not close it.
 */
int rdmareg_listener_fd(const struct rdmareg_listener *listener);

/**
 * struct rdmareg_endpoint_attr - options of a conn or dgram
 * @size: the size of this struct
 * @flags: none is defined
 * @queue: its queue sizes, and a conn's type of service
 * @port: the device's port (dgram). Default: the first
 * @qkey: the Q_Key that senders must give (dgram)
 * @src: the local IP address (rdmareg_conn_connect()). Default: the route's
 * @context: any pointer; rdmareg_domain_ready() returns it in the endpoint's
 *	events
 */
struct rdmareg_endpoint_attr {
	uint32_t size;
	uint32_t flags;
	struct rdmareg_queue_attr queue;
	uint32_t port;
	uint32_t qkey;
	const struct sockaddr *src;
	void *context;
};

/**
 * struct rdmareg_op - an operation; fields that it does not use must be zero
 * @cookie: returned in its completion
 * @opcode: an &enum rdmareg_opcode
 * @flags: none is defined
 * @offset: the first byte in @region (read, write)
 * @remote_addr: the iova at the peer (read, write, atomics)
 * @operand: what to add, or to compare with (atomics)
 * @swap: what to store (compare-swap)
 * @length: in bytes (read, write, send)
 * @rkey: the peer's key (read, write, atomics)
 * @qpn: the receiver's QP (dgram)
 * @qkey: the receiver's Q_Key (dgram)
 * @region: the local region, held until the operation is reaped (read, write)
 * @address: where to send (dgram)
 * @data: the message, copied at submission (send)
 * @reserved_ptr: NULL
 * @reserved: zero
 */
struct rdmareg_op {
	uint64_t cookie;
	uint32_t opcode;
	uint32_t flags;
	uint64_t offset;
	uint64_t remote_addr;
	uint64_t operand;
	uint64_t swap;
	uint32_t length;
	uint32_t rkey;
	uint32_t qpn;
	uint32_t qkey;
	struct rdmareg_region *region;
	struct rdmareg_address *address;
	const void *data;
	void *reserved_ptr;
	uint64_t reserved[2];
};

/**
 * rdmareg_conn_connect() - connect to a listener
 * @domain: the domain, whose keys the peer can then use
 * @dst: the peer's IP address and port
 * @attr: options, or NULL
 * @timeout_ms: for the whole call, including address resolution
 *
 * Return: A conn, which keeps @domain alive, or NULL: ECONNREFUSED,
 * ENETUNREACH, EHOSTUNREACH, ENOBUFS if the neighbour table is full, or EXDEV if
 * only another device has a route.
 */
struct rdmareg_conn *
rdmareg_conn_connect(struct rdmareg_domain *domain, const struct sockaddr *dst,
		     const struct rdmareg_endpoint_attr *attr, int timeout_ms);

/**
 * rdmareg_conn_accept() - accept a connection into a domain
 * @domain: the domain, whose keys the peer can then use
 * @listener: the listener
 * @attr: options, or NULL
 * @timeout_ms: how long to wait for a request on the domain's device
 *
 * Return: A conn, which keeps @domain alive, or NULL.
 */
struct rdmareg_conn *
rdmareg_conn_accept(struct rdmareg_domain *domain,
		    struct rdmareg_listener *listener,
		    const struct rdmareg_endpoint_attr *attr, int timeout_ms);

/**
 * rdmareg_conn_shutdown() - disconnect, and wake all waiters
 * @conn: the conn, which must still be closed
 *
 * When it returns, every operation has completed and can be reaped.
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_conn_shutdown(struct rdmareg_conn *conn);

/**
 * rdmareg_conn_close() - disconnect and free a conn, dropping its completions
 * @conn: the conn, or NULL
 */
void rdmareg_conn_close(struct rdmareg_conn *conn);

/**
 * rdmareg_conn_query() - describe a conn
 * @conn: the conn
 * @info: filled in
 * @size: the size of @info
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_conn_query(struct rdmareg_conn *conn,
		       struct rdmareg_endpoint_info *info, size_t size);

/**
 * rdmareg_conn_submit() - start operations in order, all or none
 * @conn: the conn
 * @ops: the operations; the array is not kept
 * @count: how many
 *
 * After a successful submit, each operation gets exactly one completion, even
 * if the conn fails. Consecutive reads and writes, up to 1 MiB in total,
 * complete together. An operation that is flushed (ECANCELED) may still have
 * taken effect. A write, message or atomic does not start until every earlier
 * read and atomic has been answered.
 *
 * Return: 0. -EAGAIN if the unreaped operations would exceed the queue's depth;
 * -ENOTCONN; -EKEYREVOKED, -EKEYEXPIRED, -ERANGE or -EXDEV for an unusable
 * region; -EMSGSIZE; -EOPNOTSUPP; or -EINVAL.
 */
int rdmareg_conn_submit(struct rdmareg_conn *conn, const struct rdmareg_op *ops,
			unsigned int count);

/**
 * rdmareg_conn_reap() - take completions, in the order of submission
 * @conn: the conn
 * @completions: filled in
 * @min: how many to wait for
 * @max: how many there is room for
 * @timeout_ms: how long to wait
 *
 * Return: The number of completions, which is less than @min only if the wait
 * ended early. If the wait ended early with no completion: -ETIMEDOUT, -EINTR
 * or -ENOTCONN.
 */
int rdmareg_conn_reap(struct rdmareg_conn *conn,
		      struct rdmareg_completion *completions, unsigned int min,
		      unsigned int max, int timeout_ms);

/**
 * DOC: Blocking operations
 *
 * Each of these calls submits one operation and waits for it. Calls from
 * several threads on one endpoint are serialized. They fail with -EBUSY while
 * operations from rdmareg_conn_submit() or rdmareg_dgram_submit() are not yet
 * reaped, or while another thread is reaping. A timeout of 0 gives -EINVAL.
 *
 * They keep waiting after a signal handler that has SA_RESTART. If the time
 * runs out or any other handler runs after the operation was posted, they shut
 * the endpoint down, so that the operation has ended when they return. It may
 * or may not have taken effect. A call that is still waiting for another
 * thread's operation only fails, and leaves the endpoint open. A program that
 * must keep its endpoint in every case should submit and reap instead.
 */

/**
 * rdmareg_conn_read() - read the peer's memory, and wait
 * @conn: the conn
 * @region: where to put the bytes; needs %RDMAREG_ACCESS_LOCAL_WRITE
 * @offset: the first byte in @region
 * @length: in bytes
 * @remote_addr: the iova at the peer
 * @rkey: the peer's key
 * @timeout_ms: how long to wait
 *
 * Return: 0; an error of rdmareg_conn_submit(); -EACCES if the peer refuses the
 * access, which ends the conn; -EHOSTUNREACH; -ECANCELED; -ETIMEDOUT; or -EIO.
 * On iWARP, @region needs %RDMAREG_ACCESS_REMOTE_WRITE for a read, and a
 * refusal may be reported only as -ECANCELED or -ENOTCONN.
 */
int rdmareg_conn_read(struct rdmareg_conn *conn, struct rdmareg_region *region,
		      size_t offset, size_t length, uint64_t remote_addr,
		      uint32_t rkey, int timeout_ms);

/**
 * rdmareg_conn_write() - write the peer's memory, and wait
 * @conn: the conn
 * @region: where the bytes are
 * @offset: the first byte in @region
 * @length: in bytes
 * @remote_addr: the iova at the peer
 * @rkey: the peer's key
 * @timeout_ms: how long to wait
 *
 * On iWARP the call returns as soon as the bytes are sent. Only a later read
 * proves that they arrived and were not refused.
 *
 * Return: As rdmareg_conn_read().
 */
int rdmareg_conn_write(struct rdmareg_conn *conn, struct rdmareg_region *region,
		       size_t offset, size_t length, uint64_t remote_addr,
		       uint32_t rkey, int timeout_ms);

/**
 * rdmareg_conn_fetch_add() - atomically add to a word of the peer's, and wait
 * @conn: the conn
 * @remote_addr: the iova of the 8-byte word, a multiple of 8
 * @rkey: the peer's key
 * @add: what to add
 * @old: gets the word's previous value; may be NULL
 * @timeout_ms: how long to wait
 *
 * Return: As rdmareg_conn_read().
 */
int rdmareg_conn_fetch_add(struct rdmareg_conn *conn, uint64_t remote_addr,
			   uint32_t rkey, uint64_t add, uint64_t *old,
			   int timeout_ms);

/**
 * rdmareg_conn_compare_swap() - compare and swap a word of the peer's, and wait
 * @conn: the conn
 * @remote_addr: the iova of the 8-byte word, a multiple of 8
 * @rkey: the peer's key
 * @compare: the value that the word must have
 * @swap: the value to store if it does
 * @old: gets the word's previous value; may be NULL
 * @timeout_ms: how long to wait
 *
 * Return: As rdmareg_conn_read(). It is 0 whether or not the word matched.
 */
int rdmareg_conn_compare_swap(struct rdmareg_conn *conn, uint64_t remote_addr,
			      uint32_t rkey, uint64_t compare, uint64_t swap,
			      uint64_t *old, int timeout_ms);

/**
 * rdmareg_conn_send() - send a message, and wait until the peer's device has it
 * @conn: the conn
 * @data: the message, which need not be in registered memory
 * @length: in bytes, up to the max_message of both ends
 * @timeout_ms: how long to wait
 *
 * A peer that closes its conn as soon as it has the message may never
 * acknowledge it. So -ECANCELED does not mean that the message was lost.
 *
 * Return: As rdmareg_conn_read().
 */
int rdmareg_conn_send(struct rdmareg_conn *conn, const void *data,
		      size_t length, int timeout_ms);

/**
 * rdmareg_conn_receive() - take the next message
 * @conn: the conn
 * @buf: gets the message
 * @size: the size of @buf
 * @timeout_ms: how long to wait
 *
 * Return: The message's length. -ENOBUFS if the message is longer than @size;
 * it stays queued. -ENOMSG if it has immediate data; it stays queued for
 * rdmareg_conn_receive_immediate(). -ETIMEDOUT. -ENOTCONN once the conn has
 * ended, every operation has completed, and no message is left.
 */
int rdmareg_conn_receive(struct rdmareg_conn *conn, void *buf, size_t size,
			 int timeout_ms);

/**
 * rdmareg_conn_receive_immediate() - take the next message and its immediate data
 * @conn: the conn
 * @buf: gets the message
 * @size: the size of @buf
 * @immediate: gets the immediate data; NULL discards it
 * @timeout_ms: how long to wait
 *
 * Only a peer that uses verbs directly can send immediate data. An RDMA write
 * with immediate data arrives as an empty message, after its bytes are in
 * place.
 *
 * Return: As rdmareg_conn_receive(), but never -ENOMSG.
 */
int rdmareg_conn_receive_immediate(struct rdmareg_conn *conn, void *buf,
				   size_t size,
				   struct rdmareg_immediate *immediate,
				   int timeout_ms);

/**
 * rdmareg_dgram_open() - create a datagram endpoint
 * @domain: the domain of the addresses that it sends through
 * @attr: options, or NULL
 *
 * Return: A dgram, which keeps @domain alive, or NULL: EOPNOTSUPP on iWARP,
 * EPERM for a controlled Q_Key.
 */
struct rdmareg_dgram *
rdmareg_dgram_open(struct rdmareg_domain *domain,
		   const struct rdmareg_endpoint_attr *attr);

/**
 * rdmareg_dgram_shutdown() - stop a dgram, and wake all waiters
 * @dgram: the dgram, which must still be closed
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_dgram_shutdown(struct rdmareg_dgram *dgram);

/**
 * rdmareg_dgram_close() - free a dgram
 * @dgram: the dgram, or NULL
 */
void rdmareg_dgram_close(struct rdmareg_dgram *dgram);

/**
 * rdmareg_dgram_query() - describe a dgram, with the QP number that peers need
 * @dgram: the dgram
 * @info: filled in
 * @size: the size of @info
 *
 * Return: 0 or a negative errno.
 */
int rdmareg_dgram_query(struct rdmareg_dgram *dgram,
			struct rdmareg_endpoint_info *info, size_t size);

/**
 * rdmareg_dgram_submit() - start sends in order, all or none
 * @dgram: the dgram
 * @ops: %RDMAREG_OP_SEND operations
 * @count: how many
 *
 * Return: As rdmareg_conn_submit(), or -ESTALE for a stale address; then get a
 * new address.
 */
int rdmareg_dgram_submit(struct rdmareg_dgram *dgram,
			 const struct rdmareg_op *ops, unsigned int count);

/**
 * rdmareg_dgram_reap() - take completions, in the order of submission
 * @dgram: the dgram
 * @completions: filled in
 * @min: how many to wait for
 * @max: the number of elements in the array
 * @timeout_ms: how long to wait
 *
 * Return: As rdmareg_conn_reap().
 */
int rdmareg_dgram_reap(struct rdmareg_dgram *dgram,
		       struct rdmareg_completion *completions, unsigned int min,
		       unsigned int max, int timeout_ms);

/**
 * rdmareg_dgram_send() - send a datagram, and wait for its completion
 * @dgram: the dgram
 * @address: the destination
 * @qpn: the receiver's QP
 * @qkey: the receiver's Q_Key
 * @data: the payload, which need not be in registered memory
 * @length: in bytes
 * @timeout_ms: how long to wait
 *
 * Return: As rdmareg_conn_send(), or -ESTALE for a stale address. Success does
 * not mean that the datagram arrived.
 */
int rdmareg_dgram_send(struct rdmareg_dgram *dgram,
		       struct rdmareg_address *address, uint32_t qpn,
		       uint32_t qkey, const void *data, size_t length,
		       int timeout_ms);

/**
 * rdmareg_dgram_receive() - take the next datagram
 * @dgram: the dgram
 * @buf: gets the payload
 * @size: the size of @buf
 * @sender: gets where it came from, and any immediate data; may be NULL
 * @timeout_ms: how long to wait
 *
 * Return: As rdmareg_conn_receive().
 */
int rdmareg_dgram_receive(struct rdmareg_dgram *dgram, void *buf, size_t size,
			  struct rdmareg_sender *sender, int timeout_ms);

/**
 * rdmareg_driver_open() - open a storage driver, for attaching buffers to it
 * @name: the driver's attach point, as ``rdmareg ls`` shows it. The name is not
 *	looked up until each attach
 *
 * Return: The driver, which uses one file descriptor, or NULL: ENOENT if the
 * module is not loaded, EACCES, or EINVAL for a name that is empty or too long.
 */
struct rdmareg_driver *rdmareg_driver_open(const char *name);

/**
 * rdmareg_driver_close() - close a driver; its spans keep it alive
 * @driver: the driver, or NULL
 */
void rdmareg_driver_close(struct rdmareg_driver *driver);

/**
 * struct rdmareg_span_attr - a buffer to attach
 * @size: the size of this struct
 * @flags: %RDMAREG_ATTACH_READ_ONLY
 * @addr: the first byte
 * @length: in bytes
 */
struct rdmareg_span_attr {
	uint32_t size;
	uint32_t flags;
	void *addr;
	size_t length;
};

/**
 * rdmareg_span_attach() - register a buffer once with a driver
 * @driver: the driver
 * @addr: the first byte
 * @length: in bytes
 *
 * O_DIRECT I/O through that driver, to or from any part of the buffer, then
 * needs no registration. The price is that the driver's peer can read and write
 * the whole buffer at any time. The pages are pinned and charged to
 * RLIMIT_MEMLOCK.
 *
 * Return: The span, or NULL: EPERM without CAP_SYS_ADMIN, ENOENT if no driver
 * publishes the name, or as rdmareg_region_create().
 */
struct rdmareg_span *rdmareg_span_attach(struct rdmareg_driver *driver,
					 void *addr, size_t length);

/**
 * rdmareg_span_attach_attr() - register a buffer with a driver, with options
 * @driver: the driver
 * @attr: the buffer and options
 *
 * Return: As rdmareg_span_attach().
 */
struct rdmareg_span *
rdmareg_span_attach_attr(struct rdmareg_driver *driver,
			 const struct rdmareg_span_attr *attr);

/**
 * rdmareg_span_attach_arena() - register part of an arena with a driver
 * @driver: the driver
 * @arena: an arena of this process's memory, with the rights that the driver's
 *	peer gets. The span keeps it pinned, and is charged nothing more
 * @offset: the first byte in @arena
 * @length: in bytes
 * @flags: %RDMAREG_ATTACH_READ_ONLY
 *
 * Return: As rdmareg_span_attach() and rdmareg_arena_region(); EOPNOTSUPP for a
 * dma-buf.
 */
struct rdmareg_span *rdmareg_span_attach_arena(struct rdmareg_driver *driver,
					       struct rdmareg_arena *arena,
					       uint64_t offset, size_t length,
					       unsigned int flags);

/**
 * rdmareg_span_detach() - detach a buffer, and free the span
 * @span: the span, or NULL
 *
 * If no I/O is using the span, its keys are revoked before the call returns.
 * Otherwise they are revoked when the last such I/O ends.
 *
 * Return: 0 or a negative errno. The span is freed in both cases.
 */
int rdmareg_span_detach(struct rdmareg_span *span);

/**
 * rdmareg_span_query() - describe a span, with the number of I/Os that used it
 * @span: the span
 * @info: filled in
 * @size: the size of @info
 *
 * Return: 0 or a negative errno, which is -ENODEV once the driver has withdrawn
 * its attach point.
 */
int rdmareg_span_query(struct rdmareg_span *span,
		       struct rdmareg_span_info *info, size_t size);

#ifdef __cplusplus
}
#endif

#endif /* RDMAREG_H */
