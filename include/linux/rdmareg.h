/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
#ifndef _LINUX_RDMAREG_H
#define _LINUX_RDMAREG_H

#include <linux/list.h>
#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/types.h>
#include <rdma/ib_verbs.h>
#include <uapi/linux/rdmareg.h>

/**
 * DOC: Conventions
 *
 * Constructors return an ERR_PTR() on failure, and other calls a negative
 * errno. A last argument ``err`` may be NULL. Otherwise a failure stores its
 * cause there, for rdmareg_error_format(). Attribute structs gain fields over
 * time, and zero always selects the default, so use designated initialisers. No
 * attribute struct is used after the call returns.
 *
 * Timeouts are in milliseconds. With 0 a call does not wait for a peer, and
 * with a negative timeout it waits without limit. A wait also ends with -EINTR
 * on a signal, and with -ENODEV when the device is being removed.
 *
 * A key is live while the device accepts it. It is revoked once its MR has been
 * invalidated or deregistered, and then no peer can reach the memory through
 * it. An address is a shared, reference-counted address handle (AH). An
 * endpoint is a conn (a reliable connection) or a dgram (an unreliable datagram
 * QP).
 */

struct bio_vec;
struct dma_buf;
struct net;
struct rdmareg_address;
struct rdmareg_arena;
struct rdmareg_attach_point;
struct rdmareg_conn;
struct rdmareg_dgram;
struct rdmareg_domain;
struct rdmareg_listener;
struct rdmareg_pool;
struct rdmareg_pool_mr;
struct rdmareg_region;
struct rdmareg_span;
struct sockaddr;

/**
 * rdmareg_error_format() - describe a failure as text
 * @err: the failure
 * @buf: where to put the text, which always ends in a NUL
 * @size: the size of @buf, at least 1; 160 bytes hold any text
 *
 * Context: Any.
 * Return: @buf.
 */
const char *rdmareg_error_format(const struct rdmareg_error *err, char *buf,
				 size_t size);

/**
 * rdmareg_access_to_ib() - convert rights to ``IB_ACCESS_*``
 * @access: &enum rdmareg_access
 *
 * Context: Any.
 * Return: The flags, or -EOPNOTSUPP if a bit is undefined.
 */
int __must_check rdmareg_access_to_ib(unsigned int access);

/**
 * rdmareg_access_from_ib() - convert ``IB_ACCESS_*`` to rights
 * @ib_access: the flags
 *
 * Context: Any.
 * Return: &enum rdmareg_access, or -EOPNOTSUPP if a bit has no counterpart.
 */
int __must_check rdmareg_access_from_ib(unsigned int ib_access);

/**
 * rdmareg_access_format() - write rights as text
 * @access: &enum rdmareg_access; undefined bits are shown in hexadecimal
 * @buf: gets the text, such as "local-write,remote-read", or "local-read" if no
 *	flag is set
 * @size: the size of @buf; %RDMAREG_ACCESS_TEXT_MAX is always enough
 *
 * Context: Any.
 * Return: 0, or -ENOBUFS if the text was truncated.
 */
int rdmareg_access_format(unsigned int access, char *buf, size_t size);

/**
 * rdmareg_access_parse() - read rights from text
 * @text: names of rights, separated by commas, bars or spaces. Case is ignored,
 *	and "_" may be written for "-"
 * @access: gets the &enum rdmareg_access
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: 0, or -EINVAL if a name is unknown or there is no name.
 */
int __must_check rdmareg_access_parse(const char *text, unsigned int *access,
				      struct rdmareg_error *err);

/**
 * struct rdmareg_client - a consumer of this API; zero the unused members
 * @name: shown in listings and by ``rdma resource``; must outlive the client
 * @add: optional. Called for each existing and each new device. It may sleep
 *	and create domains. If it fails, it must leave no domain behind; the
 *	client then cannot use the device, and @remove is not called
 * @remove: optional. Called when the device is removed or the client is
 *	unregistered. It may sleep. Creating a domain on the device already
 *	fails
 *
 * A removal waits until every domain on the device has been put, along with all
 * objects in those domains. While it waits, it logs who still holds them. The
 * client may put its domains in @remove, on rdma_cm's
 * %RDMA_CM_EVENT_DEVICE_REMOVAL, in an ib_client of its own, or from another
 * thread. It must not wait in one of these places for another of them to run.
 *
 * ib_core frees the CQs of ib_cq_pool_get() after the last ib_client is
 * removed. So return those CQs in a callback, or before destroying the last
 * rdma_cm id.
 */
struct rdmareg_client {
	const char *name;
	int (*add)(struct rdmareg_client *client, struct ib_device *device);
	void (*remove)(struct rdmareg_client *client, struct ib_device *device);

	/* private: */
	struct list_head node;
	struct list_head bindings;
	atomic_t nr_bindings;
};

/**
 * rdmareg_client_register() - register a consumer, and add each device to it
 * @client: owned by the caller, who must keep it in place until it is
 *	unregistered
 *
 * Context: Process context, normally the consumer's module init.
 * Return: 0; -EINVAL if @client has no name; -EEXIST if it is registered.
 */
int __must_check rdmareg_client_register(struct rdmareg_client *client);

/**
 * rdmareg_client_unregister() - remove every device from a client
 * @client: a registered client
 *
 * When it returns, the client has no domain and no callback is running.
 *
 * Context: Process context. In one of the client's callbacks it only logs an error.
 */
void rdmareg_client_unregister(struct rdmareg_client *client);

/**
 * rdmareg_client_set_data() - keep a pointer of the client's with a device
 * @client: a registered client
 * @device: a device that was added to @client, or is being added
 * @data: the pointer. What it points to stays the caller's
 *
 * The pointer is kept until &rdmareg_client.remove returns, or until
 * &rdmareg_client.add fails. The call cannot fail inside those two callbacks.
 *
 * Context: Process context.
 * Return: 0, or -ENODEV if @client does not have @device.
 */
int rdmareg_client_set_data(struct rdmareg_client *client,
			    struct ib_device *device, void *data);

/**
 * rdmareg_client_get_data() - get the pointer that a client keeps with a device
 * @client: a registered client
 * @device: any device
 *
 * Outside the client's callbacks, the caller must keep &rdmareg_client.remove
 * from freeing the data while it is in use.
 *
 * Context: Process context.
 * Return: The pointer; NULL if none was set or @client does not have @device.
 */
void *rdmareg_client_get_data(struct rdmareg_client *client,
			      struct ib_device *device);

/**
 * rdmareg_device_query() - get a device's limits
 * @device: a device that the caller keeps registered
 * @info: filled in
 *
 * Context: Any.
 */
void rdmareg_device_query(struct ib_device *device,
			  struct rdmareg_device_info *info);

/**
 * struct rdmareg_domain_attr - options of a domain
 * @net: the network namespace of its addresses and conns. Default: the initial
 *	namespace
 */
struct rdmareg_domain_attr {
	struct net *net;
};

/**
 * rdmareg_domain_create() - create a protection domain
 * @client: its owner
 * @device: a device that was added to @client
 * @attr: options, or NULL
 * @err: gets the cause of a failure
 *
 * The peer of any QP in a domain can guess all of the domain's keys. So give
 * each party its own domain, unless the parties trust each other.
 *
 * Context: Process context.
 * Return: A domain with one reference. -ENODEV if @device was not added to
 * @client, or is being removed; -ENOMEM; or the driver's error.
 */
struct rdmareg_domain *__must_check
rdmareg_domain_create(struct rdmareg_client *client, struct ib_device *device,
		      const struct rdmareg_domain_attr *attr,
		      struct rdmareg_error *err);

/**
 * rdmareg_domain_get() - take another reference
 * @domain: a domain that the caller holds
 *
 * Context: Any.
 * Return: @domain.
 */
struct rdmareg_domain *rdmareg_domain_get(struct rdmareg_domain *domain);

/**
 * rdmareg_domain_put() - drop a reference
 * @domain: the domain, or NULL
 *
 * Objects that this API created in the domain hold their own references to it.
 * The caller's own QPs do not, so destroy them first.
 *
 * Context: Process context.
 */
void rdmareg_domain_put(struct rdmareg_domain *domain);

/**
 * rdmareg_domain_pd() - borrow the PD, for the caller's QPs
 * @domain: the domain
 *
 * Context: Any.
 * Return: The PD, valid while the caller holds @domain.
 */
struct ib_pd *rdmareg_domain_pd(const struct rdmareg_domain *domain);

/**
 * rdmareg_domain_revoke() - revoke every key in a domain
 * @domain: the domain; new objects can still be created in it
 * @err: gets the cause of a failure
 *
 * Every object in the domain loses its keys permanently: regions are revoked,
 * spans are retired, and pools are fenced. Before fencing a pool, the call
 * drains each QP on which an I/O has a live key, unless its owner has
 * destroyed that QP. Objects that are created during the call may keep their
 * keys.
 *
 * Context: As rdmareg_region_revoke(). Like any other use of such a QP, the
 * call must not overlap ib_destroy_qp() on that QP.
 * Return: 0, or the driver's first error. The other keys are revoked even after
 * an error.
 */
int __must_check rdmareg_domain_revoke(struct rdmareg_domain *domain,
				       struct rdmareg_error *err);

/**
 * struct rdmareg_region_attr - how to register memory
 * @access: &enum rdmareg_access
 * @flags: %RDMAREG_REGION_CREATE_IOVA
 * @iova: with that flag, the address at which the keys reach the first byte. It
 *	must have the same page offset as that byte. Default: the virtual
 *	address for user memory, and a constant plus the page offset for kernel
 *	memory
 * @qp: a connected QP of the domain, on which to post the fast registration.
 *	Required with %RDMAREG_DEVICE_NEEDS_QP. It must have a free send queue
 *	entry, and a send CQ from ib_alloc_cq(). If that CQ is polled on demand,
 *	the call polls it. If the request fails or takes 10 seconds, the QP is
 *	left in the error state
 * @release: optional. Called once, in process context, after the last put. By
 *	then the key is revoked and the memory is unmapped and unpinned, so the
 *	callback may free the memory. It is not called if creation fails
 * @context: the argument of @release
 * @deadline_ms: 0, or as for rdmareg_region_set_deadline()
 */
struct rdmareg_region_attr {
	unsigned int access;
	unsigned int flags;
	u64 iova;
	struct ib_qp *qp;
	void (*release)(void *context);
	void *context;
	u64 deadline_ms;
};

/**
 * rdmareg_region_create() - register kmalloc or vmalloc memory
 * @domain: the domain, which the region keeps alive
 * @buf: the first byte; not stack or static memory. The caller still owns the
 *	buffer, and must keep it until the region is revoked or released
 * @length: in bytes. Rounded out to whole pages, at most the device's
 *	max_fast_length
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: Process context; not the completion handler of @attr->qp.
 * Return: A region with one reference, whose keys work at once. -EINVAL for a
 * bad length, iova or set of rights; -EOPNOTSUPP if the device lacks a feature;
 * -EMSGSIZE if the buffer is too large; -EOVERFLOW; -EFAULT for memory that is
 * unfit for DMA; -ENOMEM; -EIO; or the driver's error. -ENOTRECOVERABLE if the
 * device failed both to register the memory and to destroy the MR; then never
 * free or reuse that memory.
 */
struct rdmareg_region *__must_check
rdmareg_region_create(struct rdmareg_domain *domain, void *buf, size_t length,
		      const struct rdmareg_region_attr *attr,
		      struct rdmareg_error *err);

/**
 * rdmareg_region_create_pages() - register an array of pages
 * @domain: the domain
 * @pages: the pages; the array is not kept, and no page reference is taken
 * @npages: how many
 * @offset: the first byte, counted from the start of the first page
 * @length: in bytes
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_region_create().
 * Return: As rdmareg_region_create(), or -ERANGE if the range does not fit in
 * @pages.
 */
struct rdmareg_region *__must_check
rdmareg_region_create_pages(struct rdmareg_domain *domain,
			    struct page *const *pages, unsigned int npages,
			    size_t offset, size_t length,
			    const struct rdmareg_region_attr *attr,
			    struct rdmareg_error *err);

/**
 * rdmareg_region_create_sg() - register the pages of a scatterlist
 * @domain: the domain
 * @sgl: the list, which is not kept; its DMA addresses are not used.
 *	Consecutive entries must be contiguous, or meet at page boundaries
 * @nents: the number of entries in @sgl
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_region_create().
 * Return: As rdmareg_region_create(). A gap between entries gives -EINVAL, and
 * a list with fewer than @nents entries gives -ERANGE.
 */
struct rdmareg_region *__must_check
rdmareg_region_create_sg(struct rdmareg_domain *domain, struct scatterlist *sgl,
			 unsigned int nents,
			 const struct rdmareg_region_attr *attr,
			 struct rdmareg_error *err);

/**
 * rdmareg_region_create_bvec() - register an array of bio_vecs
 * @domain: the domain
 * @bvec: the array, which is not kept. Consecutive entries must be contiguous,
 *	or meet at page boundaries
 * @count: the number of entries in @bvec
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_region_create().
 * Return: As rdmareg_region_create(). A gap between entries gives -EINVAL.
 */
struct rdmareg_region *__must_check
rdmareg_region_create_bvec(struct rdmareg_domain *domain,
			   const struct bio_vec *bvec, unsigned int count,
			   const struct rdmareg_region_attr *attr,
			   struct rdmareg_error *err);

/**
 * rdmareg_region_create_user() - pin and register the current process's memory
 * @domain: the domain
 * @addr: the first byte
 * @length: in bytes. Rounded out to whole pages, at most the device's
 *	max_user_length
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * The pages are charged to RLIMIT_MEMLOCK. The region may outlive the process,
 * and any task may revoke or put it.
 *
 * Context: The process that owns the memory, without its mmap lock.
 * Return: As rdmareg_region_create(). -EFAULT if the range is not mapped with
 * these rights, or if the device could write to a disk file through it; -ENOMEM
 * if RLIMIT_MEMLOCK would be exceeded; -EPERM if that limit is zero.
 */
struct rdmareg_region *__must_check
rdmareg_region_create_user(struct rdmareg_domain *domain, void __user *addr,
			   size_t length,
			   const struct rdmareg_region_attr *attr,
			   struct rdmareg_error *err);

/**
 * struct rdmareg_region_request - one region of a batch
 * @buf: kernel memory, as for rdmareg_region_create(); or NULL
 * @user: if @buf is NULL, the current process's memory, as for
 *	rdmareg_region_create_user()
 * @length: in bytes
 * @attr: rights and options
 */
struct rdmareg_region_request {
	void *buf;
	void __user *user;
	size_t length;
	struct rdmareg_region_attr attr;
};

/**
 * rdmareg_region_create_batch() - register many buffers, all or none
 * @domain: the domain
 * @requests: the buffers; the array is not kept
 * @count: how many, at most %RDMAREG_BATCH_MAX
 * @regions: gets one region for each request, each with one reference; all NULL
 *	after a failure
 * @err: gets the cause of a failure, with the index of the request at fault
 *
 * After a failure nothing is left registered, and no release callback has run.
 *
 * Context: As rdmareg_region_create(), or rdmareg_region_create_user().
 * Return: 0; an error of those two calls; or -EINVAL for a bad @count.
 */
int __must_check
rdmareg_region_create_batch(struct rdmareg_domain *domain,
			    const struct rdmareg_region_request *requests,
			    unsigned int count, struct rdmareg_region **regions,
			    struct rdmareg_error *err);

/**
 * rdmareg_region_put_batch() - drop a reference to each of many regions
 * @regions: the regions; any may be NULL
 * @count: how many
 *
 * Context: Process context.
 */
void rdmareg_region_put_batch(struct rdmareg_region *const *regions,
			      unsigned int count);

/**
 * rdmareg_window_create() - give part of a region keys of its own
 * @parent: a region with %RDMAREG_ACCESS_MW_BIND, which the window keeps alive
 * @offset: the window's first byte in @parent
 * @length: in bytes
 * @attr: rights and options. By default each byte has the same iova as in
 *	@parent. The release callback means only that the window's own key is
 *	revoked
 * @err: gets the cause of a failure
 *
 * A window is a region, so the region calls query, revoke and put it. Revoking
 * @parent also revokes the window. A window may have rights that @parent lacks.
 * But a writable window needs %RDMAREG_ACCESS_LOCAL_WRITE in @parent, and then
 * gets that right too.
 *
 * Context: As rdmareg_region_create().
 * Return: As rdmareg_region_create(). -ERANGE if the window is not inside
 * @parent; -EINVAL if @parent lacks a needed right; -EKEYREVOKED or
 * -EKEYEXPIRED if @parent is revoked or expired.
 */
struct rdmareg_region *__must_check
rdmareg_window_create(struct rdmareg_region *parent, u64 offset, u64 length,
		      const struct rdmareg_region_attr *attr,
		      struct rdmareg_error *err);

/**
 * struct rdmareg_arena_attr - options of an arena
 * @access: the most rights that its regions and spans may have: any of
 *	LOCAL_WRITE and the three remote rights
 * @release: optional. Called once, in process context, by the last put of the
 *	arena or of a region or span that holds it. By then every key is revoked
 *	and the memory is unmapped and unpinned. It is not called if creation
 *	fails, or if the driver failed to revoke a key
 * @context: the argument of @release
 */
struct rdmareg_arena_attr {
	unsigned int access;
	void (*release)(void *context);
	void *context;
};

/**
 * rdmareg_arena_create_user() - pin the current process's memory, for many keys
 * @client: the owner, whose name is copied for listings
 * @addr: the first byte
 * @length: in bytes; no device limits it
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * An arena has no domain, no device and no key. It is mapped for DMA once for
 * each device, when the first region is cut there. It never delays a device's
 * removal. The pages are charged to RLIMIT_MEMLOCK once. The arena may outlive
 * the process, and any task may use it.
 *
 * Context: The process that owns the memory, without its mmap lock.
 * Return: An arena with one reference. -EINVAL or -EOPNOTSUPP for a bad length
 * or set of rights; -EINTR if a signal arrives while more than 2 MiB are being
 * pinned; or an error of rdmareg_region_create_user() about the memory.
 */
struct rdmareg_arena *__must_check
rdmareg_arena_create_user(const struct rdmareg_client *client,
			  void __user *addr, size_t length,
			  const struct rdmareg_arena_attr *attr,
			  struct rdmareg_error *err);

/**
 * rdmareg_arena_create_pages() - make an arena of an array of pages
 * @client: the owner, whose name is copied for listings
 * @pages: the pages; the array is not kept, and no page reference is taken. The
 *	caller must keep the pages until the arena is revoked or released
 * @npages: how many
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: An arena with one reference. -EINVAL or -EOPNOTSUPP for a bad length
 * or set of rights; -EFAULT for a NULL page; or -ENOMEM.
 */
struct rdmareg_arena *__must_check
rdmareg_arena_create_pages(const struct rdmareg_client *client,
			   struct page *const *pages, unsigned long npages,
			   const struct rdmareg_arena_attr *attr,
			   struct rdmareg_error *err);

/**
 * rdmareg_arena_import() - make an arena of part of a dma-buf
 * @client: the owner, whose name is copied for listings
 * @dmabuf: the buffer; the arena takes a reference of its own
 * @offset: the first byte in it
 * @length: in bytes
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * The exporter is asked to pin and map the buffer for a device when the first
 * region is cut on that device. If it takes the buffer back, a worker revokes
 * the arena.
 *
 * Context: Process context. No call on the arena or its regions may be made
 * under the buffer's reservation lock.
 * Return: An arena with one reference. -EINVAL or -EOPNOTSUPP for a bad length
 * or set of rights; -ERANGE; -EACCES if the mode of the buffer's file does not
 * allow the rights; or -ENOMEM.
 */
struct rdmareg_arena *__must_check
rdmareg_arena_import(const struct rdmareg_client *client,
		     struct dma_buf *dmabuf, u64 offset, u64 length,
		     const struct rdmareg_arena_attr *attr,
		     struct rdmareg_error *err);

/**
 * rdmareg_arena_region() - cut a region from an arena
 * @arena: the arena, which the region holds until its last put
 * @domain: any domain, on any device
 * @offset: the region's first byte in @arena
 * @length: in bytes. The device's max_fast_length always fits, and more does if
 *	the memory allows one of its larger page_sizes
 * @attr: options, and rights that @arena has. The default iova is the virtual
 *	address for user memory. Otherwise it is a constant plus the byte's offset
 *	in the dma-buf or arena, shifted so that huge pages can be used. The
 *	release callback means only that the region's own key is revoked
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_region_create().
 * Return: As rdmareg_region_create(). -ERANGE if the region is not inside
 * @arena; -EACCES if @arena lacks a right; -EKEYREVOKED if @arena is revoked;
 * -EOPNOTSUPP if a software device cannot use the dma-buf; -EINTR; or the
 * exporter's error.
 */
struct rdmareg_region *__must_check
rdmareg_arena_region(struct rdmareg_arena *arena, struct rdmareg_domain *domain,
		     u64 offset, u64 length,
		     const struct rdmareg_region_attr *attr,
		     struct rdmareg_error *err);

/**
 * rdmareg_arena_get() - take another reference
 * @arena: an arena that the caller holds
 *
 * Context: Any.
 * Return: @arena.
 */
struct rdmareg_arena *rdmareg_arena_get(struct rdmareg_arena *arena);

/**
 * rdmareg_arena_put() - drop a reference
 * @arena: the arena, or NULL. Its regions and spans hold their own references
 *
 * Before it returns, the last put unmaps the memory, unpins it and calls the
 * release callback.
 *
 * Context: Process context.
 */
void rdmareg_arena_put(struct rdmareg_arena *arena);

/**
 * rdmareg_arena_revoke() - revoke every key of an arena, and unpin it for good
 * @arena: the arena; references to it and to its regions stay valid
 * @err: gets the cause of a failure
 *
 * Its regions and their windows are revoked and its spans are retired, in all
 * domains. Revoking twice is harmless.
 *
 * Context: As rdmareg_region_revoke().
 * Return: 0, or the driver's first error. After an error a key may still be
 * live, and the memory stays pinned.
 */
int __must_check rdmareg_arena_revoke(struct rdmareg_arena *arena,
				      struct rdmareg_error *err);

/**
 * rdmareg_arena_query() - describe an arena
 * @arena: the arena
 * @info: filled in
 *
 * Context: Any.
 */
void rdmareg_arena_query(const struct rdmareg_arena *arena,
			 struct rdmareg_arena_info *info);

/**
 * rdmareg_region_get() - take another reference
 * @region: a region that the caller holds
 *
 * Context: Any.
 * Return: @region.
 */
struct rdmareg_region *rdmareg_region_get(struct rdmareg_region *region);

/**
 * rdmareg_region_put() - drop a reference
 * @region: the region, or NULL
 *
 * Before it returns, the last put revokes the key, unmaps the memory, unpins it
 * and calls the release callback, in that order. If the driver fails to revoke
 * the key, the memory stays pinned forever and the callback is not called.
 *
 * Context: Process context.
 */
void rdmareg_region_put(struct rdmareg_region *region);

/**
 * rdmareg_region_put_async() - drop a reference without sleeping
 * @region: the region, or NULL
 *
 * If this is the last reference, a worker releases the region, so the key stays
 * live a little longer. Only the release callback tells when the memory is
 * free. The worker may wait for memory, so the completion of a write-back must
 * not depend on it.
 *
 * Context: Any.
 */
void rdmareg_region_put_async(struct rdmareg_region *region);

/**
 * rdmareg_region_revoke() - revoke a region's keys, even while others hold it
 * @region: the region; references to it stay valid
 * @err: gets the cause of a failure
 *
 * On success, the keys of the region and of its windows are revoked, and the
 * memory that the region mapped and pinned is unmapped and unpinned. An arena
 * stays mapped and pinned. A connection that is using one of those keys, or uses
 * one later, ends. Revoking twice is harmless.
 *
 * Context: Process context. It waits until each borrower has called
 * rdmareg_region_put_mr().
 * Return: 0, or the driver's error. After an error the keys may still be live.
 */
int __must_check rdmareg_region_revoke(struct rdmareg_region *region,
				       struct rdmareg_error *err);

/**
 * rdmareg_region_set_deadline() - set, move or clear a region's deadline
 * @region: a region or window
 * @deadline_ms: the time from now after which a worker revokes the region, or 0
 *	for no deadline. Time spent in suspend counts
 * @err: gets the cause of a failure
 *
 * The key is revoked shortly after the deadline, never before it. Do not rely
 * on that until rdmareg_region_query() shows %RDMAREG_REGION_REVOKED, or
 * rdmareg_region_revoke() has succeeded.
 *
 * Context: Process context.
 * Return: 0; -EKEYEXPIRED if the old deadline has passed; -EKEYREVOKED; -ENOMEM.
 */
int __must_check rdmareg_region_set_deadline(struct rdmareg_region *region,
					     u64 deadline_ms,
					     struct rdmareg_error *err);

/**
 * rdmareg_region_query() - get a region's keys, range, rights and state
 * @region: the region
 * @info: filled in. A revoked region still shows its former keys
 *
 * Context: Any.
 */
void rdmareg_region_query(const struct rdmareg_region *region,
			  struct rdmareg_region_info *info);

/**
 * rdmareg_region_lkey() - get the local key
 * @region: the region
 *
 * Context: Any.
 * Return: The key.
 */
u32 rdmareg_region_lkey(const struct rdmareg_region *region);

/**
 * rdmareg_region_rkey() - get the remote key
 * @region: the region
 *
 * Context: Any.
 * Return: The key, or 0 if the region has no remote right.
 */
u32 rdmareg_region_rkey(const struct rdmareg_region *region);

/**
 * rdmareg_region_iova() - get the address by which keys reach the first byte
 * @region: the region
 *
 * Context: Any.
 * Return: The iova.
 */
u64 rdmareg_region_iova(const struct rdmareg_region *region);

/**
 * rdmareg_region_length() - get the length
 * @region: the region
 *
 * Context: Any.
 * Return: The length in bytes.
 */
u64 rdmareg_region_length(const struct rdmareg_region *region);

/**
 * rdmareg_region_buffer() - get the buffer's kernel address
 * @region: the region
 *
 * Context: Any.
 * Return: The buffer that was given to rdmareg_region_create(), or a window's
 * first byte in that buffer. NULL for other regions.
 */
void *rdmareg_region_buffer(const struct rdmareg_region *region);

/**
 * rdmareg_region_get_mr() - borrow the raw MR
 * @region: a region that the caller holds until rdmareg_region_put_mr()
 *
 * Revocation waits until the MR is returned, so hold it briefly. Do not remap,
 * invalidate or deregister it.
 *
 * Context: Any.
 * Return: The MR, or NULL once revocation has begun.
 */
struct ib_mr *__must_check rdmareg_region_get_mr(struct rdmareg_region *region);

/**
 * rdmareg_region_put_mr() - give back the raw MR
 * @region: the region, after a successful rdmareg_region_get_mr()
 *
 * Context: Any.
 */
void rdmareg_region_put_mr(struct rdmareg_region *region);

/**
 * rdmareg_region_token() - get what a peer needs to reach a region or window
 * @region: the region
 * @token: filled in
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: 0; -EINVAL if the region has no remote right; -EKEYREVOKED or
 * -EKEYEXPIRED.
 */
int __must_check rdmareg_region_token(const struct rdmareg_region *region,
				      struct rdmareg_token *token,
				      struct rdmareg_error *err);

/**
 * rdmareg_token_slice() - narrow a token to a part of its range
 * @token: the token
 * @offset: the offset of the part in the token's range
 * @length: in bytes
 * @slice: filled in; may be @token
 * @err: gets the cause of a failure
 *
 * The slice has the same key, so its holder can still reach the whole range. To
 * limit a peer to a part, use a window.
 *
 * Context: Any.
 * Return: 0; -ERANGE if the part is not inside the range; -EINVAL if it is
 * empty; or an error of rdmareg_token_encode() if @token is invalid.
 */
int __must_check rdmareg_token_slice(const struct rdmareg_token *token,
				     u64 offset, u64 length,
				     struct rdmareg_token *slice,
				     struct rdmareg_error *err);

/**
 * rdmareg_token_encode() - write a token's binary form
 * @token: the token
 * @buf: gets %RDMAREG_TOKEN_SIZE bytes, at any alignment
 * @size: the size of @buf
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: 0, or -ENOBUFS if @buf is too small. -EINVAL, -EOVERFLOW or
 * -EOPNOTSUPP if the token could not describe any region.
 */
int __must_check rdmareg_token_encode(const struct rdmareg_token *token,
				      void *buf, size_t size,
				      struct rdmareg_error *err);

/**
 * rdmareg_token_decode() - read a token's binary form
 * @buf: the bytes, which need not be trusted
 * @size: the size of @buf, which must be exactly %RDMAREG_TOKEN_SIZE
 * @token: filled in on success
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: 0; -EBADMSG; -EPROTONOSUPPORT for another version of the format; or
 * an error of rdmareg_token_encode() if the decoded token is invalid.
 */
int __must_check rdmareg_token_decode(const void *buf, size_t size,
				      struct rdmareg_token *token,
				      struct rdmareg_error *err);

/**
 * rdmareg_token_format() - write a token as one word of text
 * @token: the token
 * @buf: gets the text, with no newline
 * @size: the size of @buf; %RDMAREG_TOKEN_TEXT_MAX is always enough
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: As rdmareg_token_encode().
 */
int __must_check rdmareg_token_format(const struct rdmareg_token *token,
				      char *buf, size_t size,
				      struct rdmareg_error *err);

/**
 * rdmareg_token_parse() - read a token from text
 * @text: the text. Case and surrounding white space are ignored
 * @token: filled in on success
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: As rdmareg_token_decode().
 */
int __must_check rdmareg_token_parse(const char *text,
				     struct rdmareg_token *token,
				     struct rdmareg_error *err);

/**
 * enum rdmareg_pool_create_flags - options of a pool
 * @RDMAREG_POOL_CREATE_GAPS: use MRs that tolerate gaps (%IB_MR_TYPE_SG_GAPS),
 *	if the device has them. &rdmareg_pool_limits.boundary_mask is then 0
 * @RDMAREG_POOL_CREATE_DMA: let the pool map pages for DMA itself, in
 *	rdmareg_io_add_bvec() and rdmareg_io_add_pages(). Each MR then takes a
 *	scatterlist entry for each of its pages
 * @RDMAREG_POOL_CREATE_NODE: use &rdmareg_pool_attr.node
 */
enum rdmareg_pool_create_flags {
	RDMAREG_POOL_CREATE_GAPS = 1 << 0,
	RDMAREG_POOL_CREATE_DMA = 1 << 1,
	RDMAREG_POOL_CREATE_NODE = 1 << 2,
};

/**
 * struct rdmareg_pool_attr - the size and options of a pool
 * @mrs: the number of MRs. With the queue's depth times @max_keys, the pool
 *	never runs out
 * @mr_length: the bytes that one MR must hold, at any alignment; the pool adds
 *	the extra page that an unaligned buffer needs. Default: 1 MiB, or the
 *	device's limit if that is less
 * @max_keys: the most MRs for one I/O. Default 1
 * @flags: &enum rdmareg_pool_create_flags
 * @page_size: the size of an MR's pages, which sets where an I/O has a gap. The
 *	device must support it, and it is at most %PAGE_SIZE and the IOMMU's
 *	smallest page. Default: the largest such size
 * @node: with %RDMAREG_POOL_CREATE_NODE, the NUMA node of the pool's memory, or
 *	%NUMA_NO_NODE. Default: the device's node. The RDMA driver places its
 *	own part of each MR
 */
struct rdmareg_pool_attr {
	unsigned int mrs;
	unsigned int mr_length;
	unsigned int max_keys;
	unsigned int flags;
	unsigned int page_size;
	int node;
};

/**
 * struct rdmareg_pool_limits - what a driver needs to size its queues
 * @max_length: an I/O of up to this many bytes with no gap always fits in the
 *	pool's MRs. It can also be mapped for DMA, even if that takes a bounce
 *	buffer
 * @max_segments: the most scatterlist entries that such an I/O can have
 * @boundary_mask: entries that meet on a multiple of this mask plus one leave
 *	no gap. Use it as the block layer's virt_boundary_mask. It is 0 if the
 *	MRs tolerate gaps; then @max_segments entries always fit
 * @max_keys: the most MRs for one I/O. Each gap starts another MR
 * @send_slots: the most send queue entries that the pool adds to one I/O
 * @bounced: DMA mapping may move an entry to a bounce buffer with another page
 *	offset, so each entry may need its own key. If this is set, allow only
 *	@max_keys entries in an I/O, with buffers aligned to the logical block
 *	size
 */
struct rdmareg_pool_limits {
	unsigned int max_length;
	unsigned int max_segments;
	unsigned long boundary_mask;
	unsigned int max_keys;
	unsigned int send_slots;
	bool bounced;
};

/**
 * struct rdmareg_key - how a peer reaches one gap-free part of an I/O
 * @iova: the address of its first byte
 * @length: in bytes
 * @rkey: the remote key; 0 without a remote right
 * @lkey: the local key
 * @may_invalidate: whether the peer may be asked to invalidate @rkey
 */
struct rdmareg_key {
	u64 iova;
	u32 length;
	u32 rkey;
	u32 lkey;
	bool may_invalidate;
};

/**
 * struct rdmareg_io - one I/O's keys; embed it in the request
 * @done: called once for each rdmareg_io_finish() that returned -EINPROGRESS,
 *	possibly before that call returns. An error of 0 means that the keys
 *	were invalidated. -ECANCELED means that the QP failed or the pool was
 *	fenced, and the MRs were deregistered instead. -EIO means that the keys
 *	may be live until the pool is fenced
 *
 * Zero the struct and set @done once. It can then be reused for one I/O after
 * another. Calls on the same I/O must not overlap each other, except that
 * rdmareg_io_finish() may overlap rdmareg_io_post(). They may overlap calls on
 * the pool's other I/Os, and rdmareg_pool_fence().
 *
 * @done runs where the completions of the QP's send CQ run, or in a worker. So
 * with %IB_POLL_WORKQUEUE it never runs in a softirq, and with %IB_POLL_DIRECT
 * the driver must poll that CQ until @done has run. It never runs inside a call
 * on an I/O, so such a call may be made under a lock that @done takes. @done
 * must not sleep. It may release the I/O, and use it again.
 */
struct rdmareg_io {
	void (*done)(struct rdmareg_io *io, int error);

	/* private: */
	struct rdmareg_pool *pool;
	struct llist_node *mrs;
	union {
		struct rdmareg_span *span;
		struct rdmareg_pool_mr *invalidated;
	};
	struct llist_node node;
	unsigned int state;
	int error;
};

/**
 * rdmareg_pool_create() - create a pool of MRs for one queue's I/Os
 * @domain: the domain, which the pool keeps alive
 * @attr: its size and options
 * @err: gets the cause of a failure
 *
 * A pool is not tied to a QP, so it can be created first and its limits used to
 * size the QP. Each QP that it is used with must belong to @domain, and have a
 * send CQ from ib_alloc_cq() or ib_cq_pool_get().
 *
 * Context: Process context. Neither this call nor the RDMA driver starts I/O to
 * reclaim memory, so it is safe in a disk's error recovery.
 * Return: The pool. -EINVAL if it would have fewer MRs than one I/O may need,
 * or for a bad page size or node; -EMSGSIZE if the device's MRs are too small;
 * -EOPNOTSUPP; -ENOSPC; -ENOMEM; or the driver's error.
 */
struct rdmareg_pool *__must_check
rdmareg_pool_create(struct rdmareg_domain *domain,
		    const struct rdmareg_pool_attr *attr,
		    struct rdmareg_error *err);

/**
 * rdmareg_pool_grow() - add MRs to a pool that may be in use, all or none
 * @pool: the pool
 * @mrs: how many more
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_pool_create().
 * Return: 0; -ESHUTDOWN if the pool is fenced; -ENOSPC; -ENOMEM; or the
 * driver's error.
 */
int __must_check rdmareg_pool_grow(struct rdmareg_pool *pool, unsigned int mrs,
				   struct rdmareg_error *err);

/**
 * rdmareg_pool_wait() - wait until a pool has free MRs
 * @pool: the pool. To end a wait before destroying the pool, fence it
 * @mrs: how many must be free
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Nothing is reserved, so the next map can still give -EAGAIN. Wait only with
 * an idle I/O: two I/Os that each keep some MRs could wait for each other.
 *
 * Context: Process context.
 * Return: 0; -ETIMEDOUT; -EINTR; -ENODEV; -ESHUTDOWN if the pool is fenced; or
 * -EINVAL if the pool has fewer than @mrs in all.
 */
int __must_check rdmareg_pool_wait(struct rdmareg_pool *pool, unsigned int mrs,
				   int timeout_ms, struct rdmareg_error *err);

/**
 * rdmareg_pool_limits() - get a pool's limits, which never change
 * @pool: the pool
 * @limits: filled in
 *
 * Context: Any.
 */
void rdmareg_pool_limits(const struct rdmareg_pool *pool,
			 struct rdmareg_pool_limits *limits);

/**
 * rdmareg_pool_query() - get a pool's counters
 * @pool: the pool
 * @info: filled in
 *
 * Context: Any. It takes time in proportion to the pool's size.
 */
void rdmareg_pool_query(struct rdmareg_pool *pool,
			struct rdmareg_pool_info *info);

/**
 * rdmareg_pool_fence() - permanently revoke every key of a pool
 * @pool: a pool whose QPs are drained
 *
 * New calls that find, map or post an I/O fail, and the fence waits one RCU grace
 * period for those that are running. No CQ needs polling. When it returns 0, every
 * pending &rdmareg_io.done callback has run and every I/O can be released. The
 * call may be repeated. It does not affect spans.
 *
 * A device with a fatal error refuses to deregister MRs until it is reset, and
 * the reset waits for the device's removal. So during a removal the fence
 * retries for one second, and then abandons the MRs to that reset.
 *
 * Context: Process context. The RDMA driver may allocate, but reclaim does no I/O.
 * Return: 0, or the driver's error, after which I/Os with live keys still
 * cannot be released. -ENODEV if MRs were abandoned. The pool then counts as
 * fenced, so every I/O can be released; complete those I/Os with an error.
 */
int __must_check rdmareg_pool_fence(struct rdmareg_pool *pool);

/**
 * rdmareg_pool_fence_batch() - fence many pools with one grace period
 * @pools: pools whose QPs are drained, of any domains; any may be NULL
 * @count: how many
 *
 * Every pool is tried, even after a failure. The call may be repeated.
 *
 * Context: As rdmareg_pool_fence().
 * Return: 0 if every pool is fenced. -ENODEV if every pool is fenced, but MRs
 * were abandoned. Otherwise the driver's error for a pool that is not fenced.
 */
int __must_check rdmareg_pool_fence_batch(struct rdmareg_pool *const *pools,
					  unsigned int count);

/**
 * rdmareg_pool_destroy() - fence a pool and free it
 * @pool: a pool whose QPs are drained, or NULL. If rdmareg_io_finish() could
 *	still be called after the drain, fence the pool and drain again first
 *
 * Release the pool's I/Os first. If an I/O is left, a warning is logged, and
 * the pool's memory is not freed until that I/O is released.
 *
 * Context: Process context.
 */
void rdmareg_pool_destroy(struct rdmareg_pool *pool);

/**
 * rdmareg_io_find() - use a span's key, if the I/O lies inside a span
 * @pool: the pool of the I/O's queue
 * @io: an idle I/O
 * @sgl: its pages, not yet mapped for DMA
 * @nents: the number of entries in @sgl
 * @access: the rights that the I/O needs; the span's key may have more
 * @key: gets a single key that covers the whole I/O
 *
 * On a hit, skip DMA mapping and rdmareg_io_map(), then post, finish and
 * release the I/O as usual. The I/O holds a lease on the span until it is
 * released. Finishing the I/O does not invalidate the span's key. So if the
 * peer has not answered, drain the QP before giving the pages back to their
 * owner.
 *
 * The cost grows with @nents, and not with the I/O's pages or the number of
 * spans. A hit writes only to @pool, @io and per-CPU counters.
 *
 * Context: Any. It does not sleep or allocate.
 * Return: 0 for a hit and -ENOENT for a miss. -ESHUTDOWN if the pool is fenced;
 * -EBUSY if @io is not idle.
 */
int __must_check rdmareg_io_find(struct rdmareg_pool *pool,
				 struct rdmareg_io *io, struct scatterlist *sgl,
				 unsigned int nents, unsigned int access,
				 struct rdmareg_key *key);

/**
 * rdmareg_io_map() - take MRs for an I/O, all that it needs or none
 * @pool: the pool of the I/O's queue
 * @io: an idle I/O
 * @sgl: its memory, which the caller keeps mapped for DMA until the I/O is
 *	released
 * @dma_nents: the mapped entries of @sgl
 * @access: the exact rights of the keys: any of LOCAL_WRITE and the three
 *	remote rights
 * @iova_tag: the upper 32 bits of each iova; the lower 32 hold only a page
 *	offset
 * @keys: gets one key for each gap-free part, in order. The keys become live
 *	when the I/O is posted
 * @max_keys: the number of elements in @keys
 *
 * Context: Any. It does not sleep or allocate.
 * Return: The number of keys. -EAGAIN if the pool has too few free MRs;
 * -EMSGSIZE if the I/O is too large or has too many gaps; -ESHUTDOWN if the
 * pool is fenced; -EBUSY if @io is not idle; -EINVAL or -EOPNOTSUPP for bad
 * rights, an empty list or a NULL &rdmareg_io.done; or the driver's error.
 */
int __must_check rdmareg_io_map(struct rdmareg_pool *pool,
				struct rdmareg_io *io, struct scatterlist *sgl,
				int dma_nents, unsigned int access,
				u32 iova_tag, struct rdmareg_key *keys,
				unsigned int max_keys);

/**
 * rdmareg_io_add_sg() - add a scatterlist to an I/O, with rights of its own
 * @pool: the pool of the I/O's queue
 * @io: an idle I/O, or one that is mapped from @pool and not yet posted
 * @sgl: as for rdmareg_io_map()
 * @dma_nents: the mapped entries of @sgl
 * @access: the exact rights of this piece's keys
 * @iova_tag: as for rdmareg_io_map()
 * @keys: gets this piece's keys. No key covers parts of two pieces
 * @max_keys: the number of elements in @keys
 *
 * One post registers all pieces of the I/O, and one finish invalidates them.
 * Together they may have the pool's ``max_keys``. After a failure the I/O is as
 * it was before the call.
 *
 * Context: Any. It does not sleep or allocate.
 * Return: As rdmareg_io_map(). -EBUSY if @io is posted or uses a span; -EXDEV
 * if it is mapped from another pool.
 */
int __must_check rdmareg_io_add_sg(struct rdmareg_pool *pool,
				   struct rdmareg_io *io,
				   struct scatterlist *sgl, int dma_nents,
				   unsigned int access, u32 iova_tag,
				   struct rdmareg_key *keys,
				   unsigned int max_keys);

/**
 * rdmareg_io_add_bvec() - map bio_vecs for DMA, and add them to an I/O
 * @pool: a pool with %RDMAREG_POOL_CREATE_DMA
 * @io: as for rdmareg_io_add_sg()
 * @bvec: the array, which is not kept; no page reference is taken
 * @count: the number of entries in @bvec
 * @access: the exact rights of this piece's keys
 * @iova_tag: as for rdmareg_io_map()
 * @keys: gets this piece's keys
 * @max_keys: the number of elements in @keys
 *
 * The pages belong to the device until rdmareg_io_release() has unmapped them.
 * So fill them before this call, and read what the peer wrote after that one.
 *
 * Context: Any. It does not sleep.
 * Return: As rdmareg_io_add_sg(). -EOPNOTSUPP if @pool lacks the flag; -EFAULT
 * for a NULL page; -EIO if the pages cannot be mapped for DMA.
 */
int __must_check rdmareg_io_add_bvec(struct rdmareg_pool *pool,
				     struct rdmareg_io *io,
				     const struct bio_vec *bvec,
				     unsigned int count, unsigned int access,
				     u32 iova_tag, struct rdmareg_key *keys,
				     unsigned int max_keys);

/**
 * rdmareg_io_add_pages() - map an array of pages for DMA, and add it to an I/O
 * @pool: a pool with %RDMAREG_POOL_CREATE_DMA
 * @io: as for rdmareg_io_add_sg()
 * @pages: the pages; the array is not kept, and no page reference is taken
 * @offset: the first byte, counted from the start of the first page
 * @length: in bytes
 * @access: the exact rights of this piece's keys
 * @iova_tag: as for rdmareg_io_map()
 * @keys: gets this piece's keys
 * @max_keys: the number of elements in @keys
 *
 * Context: Any. It does not sleep.
 * Return: As rdmareg_io_add_bvec().
 */
int __must_check rdmareg_io_add_pages(struct rdmareg_pool *pool,
				      struct rdmareg_io *io,
				      struct page *const *pages, size_t offset,
				      size_t length, unsigned int access,
				      u32 iova_tag, struct rdmareg_key *keys,
				      unsigned int max_keys);

/**
 * rdmareg_io_post() - post an I/O's registrations, then the caller's requests
 * @io: an I/O that was mapped or found. With an idle I/O, only @wr is posted
 * @qp: the QP
 * @wr: the caller's chain of work requests, in which the request that lets the
 *	peer answer comes last. With NULL only the registrations are posted, and
 *	the keys are live for whatever is posted on @qp later
 *
 * The registrations are not signalled, and @wr need not be. As always, their
 * send queue entries are free again only once a later request has completed.
 *
 * After a failure, call rdmareg_io_release() to learn whether anything was
 * posted. If that call fails, keep the pages until the pool is fenced. If the
 * I/O was finished during the call, the call returns 0, and a failure goes to
 * &rdmareg_io.done.
 *
 * Context: Any. It does not sleep or allocate.
 * Return: 0; -ESHUTDOWN if the pool is fenced; -EBUSY if @io is posted or
 * finished already; -EXDEV for a QP of another domain; -EINVAL if the QP's send
 * CQ is from ib_create_cq(); or the error of ib_post_send().
 */
int __must_check rdmareg_io_post(struct rdmareg_io *io, struct ib_qp *qp,
				 const struct ib_send_wr *wr);

/**
 * rdmareg_io_finish() - invalidate the keys of an answered or aborted I/O
 * @io: the I/O
 * @qp: the QP that it was posted on
 * @inv_rkey: the key that the peer invalidated with its answer, or NULL
 *
 * The answer may arrive before rdmareg_io_post() has returned. This call then
 * returns -EINPROGRESS and leaves the rest to the post, so that no invalidation
 * overtakes its registration. A mapped I/O that is finished before its post has
 * begun can no longer be posted.
 *
 * Context: Any. It does not sleep or allocate.
 * Return: 0 if no key is live. -EINPROGRESS if &rdmareg_io.done will be called.
 * -EPROTO if @inv_rkey is not a key that the peer may invalidate for this I/O;
 * the I/O is unchanged. -EBUSY if the I/O is already being finished; -EXDEV if
 * @qp is another QP. -ESHUTDOWN during a fence, -EIO after a partly failed
 * post, or the error of ib_post_send(): after these three, only
 * rdmareg_pool_fence() revokes the keys.
 */
int __must_check rdmareg_io_finish(struct rdmareg_io *io, struct ib_qp *qp,
				   const u32 *inv_rkey);

/**
 * rdmareg_pool_stray_key() - report a remote invalidation that matches no I/O
 * @pool: the pool of the queue that received it
 * @rkey: the key that the peer invalidated
 *
 * If @rkey belongs to a span, the span is retired. Otherwise its invalid key
 * would break every later connection too. rdmareg_io_finish() does this check
 * itself, so call this function only for an answer that you drop.
 *
 * Context: Any. It takes time in proportion to the number of spans.
 */
void rdmareg_pool_stray_key(struct rdmareg_pool *pool, u32 rkey);

/**
 * rdmareg_io_release() - give back an I/O's MRs or lease, and make it idle
 * @io: the I/O. If rdmareg_io_finish() returned -EINPROGRESS, first wait until
 *	&rdmareg_io.done is called or the pool is fenced
 *
 * The caller's own requests need not have completed, unless they use one of the
 * I/O's lkeys. So a send may be unsignalled.
 *
 * Unmap the pages and give them back to their owner only after this call has
 * succeeded.
 *
 * Context: Any. It does not sleep or allocate.
 * Return: 0, or -EBUSY if a key may still be live. The I/O is then unchanged:
 * finish it or fence the pool, and call this again.
 */
int __must_check rdmareg_io_release(struct rdmareg_io *io);

/**
 * struct rdmareg_span_attr - how to preregister memory
 * @access: the rights of its keys: any of LOCAL_WRITE and the three remote
 *	rights
 * @max_io: rdmareg_io_find() always finds an I/O of up to this many bytes
 *	inside the span, because the span's MRs overlap by that much. Default: 1
 *	MiB, or half an MR if that is less
 * @qp: as in &struct rdmareg_region_attr
 * @release: optional. Called once, in process context, after the span is
 *	removed and its last lease ends. By then the keys are revoked and the
 *	pages are unmapped and unpinned. It is not called if creation fails
 * @context: the argument of @release
 */
struct rdmareg_span_attr {
	unsigned int access;
	unsigned int max_io;
	struct ib_qp *qp;
	void (*release)(void *context);
	void *context;
};

/**
 * rdmareg_span_create() - preregister pages, for rdmareg_io_find()
 * @domain: the domain, which the span keeps alive. All of its pools can find
 *	the span
 * @pages: the pages, which stay the caller's; the array is not kept
 * @npages: the number of pages, which may exceed what one MR holds
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * A span's keys stay live between I/Os, so the peer can reach the whole span at
 * any time.
 *
 * Context: Process context.
 * Return: The span, or an error as of rdmareg_region_create_pages().
 */
struct rdmareg_span *__must_check
rdmareg_span_create(struct rdmareg_domain *domain, struct page *const *pages,
		    unsigned long npages, const struct rdmareg_span_attr *attr,
		    struct rdmareg_error *err);

/**
 * rdmareg_span_create_user() - pin and preregister the current process's memory
 * @domain: the domain, which the span keeps alive
 * @addr: the first byte
 * @length: in bytes; it may exceed what one MR holds
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_region_create_user().
 * Return: The span, or an error as of rdmareg_region_create_user().
 */
struct rdmareg_span *__must_check
rdmareg_span_create_user(struct rdmareg_domain *domain, void __user *addr,
			 size_t length, const struct rdmareg_span_attr *attr,
			 struct rdmareg_error *err);

/**
 * rdmareg_span_create_arena() - preregister part of an arena
 * @domain: the domain, which the span keeps alive
 * @arena: an arena of user memory or of pages, which the span holds
 * @offset: the span's first byte in @arena
 * @length: in bytes; it may exceed what one MR holds
 * @attr: options, and rights that @arena has. The release callback means only
 *	that the span's own keys are revoked
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: The span, or an error as of rdmareg_arena_region(). -EOPNOTSUPP for a
 * dma-buf, because I/Os find a span by their pages.
 */
struct rdmareg_span *__must_check
rdmareg_span_create_arena(struct rdmareg_domain *domain,
			  struct rdmareg_arena *arena, u64 offset, u64 length,
			  const struct rdmareg_span_attr *attr,
			  struct rdmareg_error *err);

/**
 * rdmareg_span_remove() - remove a span from its domain
 * @span: the span, or NULL
 *
 * No new I/O finds the span. I/Os that hold leases continue. When the last of
 * them is released, or during this call if there is none, the span is torn down
 * as in the last rdmareg_region_put().
 *
 * Context: Process context.
 */
void rdmareg_span_remove(struct rdmareg_span *span);

/**
 * rdmareg_span_query() - describe a span
 * @span: a span that is not yet removed
 * @info: filled in
 *
 * Context: Any.
 */
void rdmareg_span_query(const struct rdmareg_span *span,
			struct rdmareg_span_info *info);

/**
 * rdmareg_publish() - let processes attach their buffers as spans
 * @domain: the domain of those spans
 * @name: what processes ask for, usually the disk's name; it is copied
 * @attr: the attributes of each span, with no release callback. @attr->qp must
 *	exist until rdmareg_unpublish()
 * @err: gets the cause of a failure
 *
 * A process needs CAP_SYS_ADMIN to attach a buffer. It gets no key, cannot use
 * @domain in any other way, and never delays the release of @domain.
 *
 * Context: Process context.
 * Return: The attach point. -EEXIST if the name is taken; -EINVAL, -EOPNOTSUPP
 * or -EMSGSIZE for a bad @name or @attr; -ENODEV; or -ENOMEM.
 */
struct rdmareg_attach_point *__must_check
rdmareg_publish(struct rdmareg_domain *domain, const char *name,
		const struct rdmareg_span_attr *attr,
		struct rdmareg_error *err);

/**
 * rdmareg_unpublish() - withdraw an attach point and free it
 * @point: the attach point, or NULL
 *
 * Before the call returns, every span that was attached at @point is revoked
 * and unpinned, even if it has leases. So stop I/O first. Removing the device
 * revokes and unpins them too, after the client's remove callback, but this
 * call is still needed to free @point.
 *
 * Context: Process context.
 */
void rdmareg_unpublish(struct rdmareg_attach_point *point);

/**
 * rdmareg_address_create() - get an address from attributes
 * @domain: the domain, which the address keeps alive
 * @attr: the attributes
 * @timeout_ms: for finding the next hop's MAC address
 * @err: gets the cause of a failure
 *
 * Equal requests share one address, which stays in the AH cache after its last
 * put. A cache hit neither waits nor allocates.
 *
 * Context: Process context.
 * Return: An address with a reference for the caller. -EINVAL or -EDESTADDRREQ
 * for a bad attribute; -EADDRNOTAVAIL for an empty GID index; -ENETUNREACH;
 * -EHOSTUNREACH; -ENOSPC if all of the device's address handles are in use;
 * -ESTALE if the network keeps changing; -ENOBUFS if the neighbour table is
 * full; -EOPNOTSUPP on iWARP; -ENOMEM; or the driver's error.
 */
struct rdmareg_address *__must_check
rdmareg_address_create(struct rdmareg_domain *domain,
		       const struct rdmareg_address_attr *attr, int timeout_ms,
		       struct rdmareg_error *err);

/**
 * rdmareg_address_resolve() - get an address from an IP address
 * @domain: a domain on a RoCE device
 * @dst: the destination
 * @attr: options, or NULL. Its ``dst`` member is ignored
 * @timeout_ms: for finding the next hop's MAC address
 * @err: gets the cause of a failure
 *
 * The call looks up a route through the domain's device. The address uses that
 * route's source GID and hop limit, and RoCE v2.
 *
 * Context: Process context.
 * Return: As rdmareg_address_create(); -EAFNOSUPPORT; or -EXDEV if only another
 * device has a route.
 */
struct rdmareg_address *__must_check
rdmareg_address_resolve(struct rdmareg_domain *domain,
			const struct sockaddr *dst,
			const struct rdmareg_resolve_attr *attr, int timeout_ms,
			struct rdmareg_error *err);

/**
 * rdmareg_address_from_wc() - get an address for replying to a receive completion
 * @domain: the domain
 * @port: the port that received it
 * @wc: a successful completion on a UD QP
 * @grh: the first 40 bytes of the receive buffer
 * @timeout_ms: for finding the next hop's MAC address
 * @err: gets the cause of a failure
 *
 * The address has the datagram's traffic class and flow label, and the route's
 * hop limit.
 *
 * Context: Process context.
 * Return: As rdmareg_address_create().
 */
struct rdmareg_address *__must_check
rdmareg_address_from_wc(struct rdmareg_domain *domain, u32 port,
			const struct ib_wc *wc, const struct ib_grh *grh,
			int timeout_ms, struct rdmareg_error *err);

/**
 * rdmareg_address_reply() - get an address for replying to a dgram's message
 * @domain: the domain
 * @sender: from rdmareg_dgram_receive()
 * @timeout_ms: for finding the next hop's MAC address
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: As rdmareg_address_from_wc().
 */
struct rdmareg_address *__must_check
rdmareg_address_reply(struct rdmareg_domain *domain,
		      const struct rdmareg_sender *sender, int timeout_ms,
		      struct rdmareg_error *err);

/**
 * rdmareg_address_get() - take another reference
 * @address: an address that the caller holds
 *
 * Context: Any.
 * Return: @address.
 */
struct rdmareg_address *rdmareg_address_get(struct rdmareg_address *address);

/**
 * rdmareg_address_put() - drop a reference
 * @address: the address, or NULL. Keep a reference until every send through it
 *	has completed
 *
 * After the last put the address is idle. It stays in the AH cache, but no
 * longer keeps its domain alive.
 *
 * Context: Any.
 */
void rdmareg_address_put(struct rdmareg_address *address);

/**
 * rdmareg_address_ah() - borrow the address handle, for the caller's UD QPs
 * @address: the address
 *
 * Context: Any.
 * Return: The handle, valid while the caller holds @address. It is shared: do
 * not modify it.
 */
struct ib_ah *rdmareg_address_ah(const struct rdmareg_address *address);

/**
 * rdmareg_address_stale() - tell whether a network change has outdated an address
 * @address: the address
 *
 * An address becomes stale, permanently, when its source GID is removed, its
 * next hop or that hop's MAC address changes, or its port goes down. A send
 * through a stale address can put the QP in the error state. So check before
 * each send, and get a new address if this one is stale.
 *
 * Context: Any. In atomic context the call looks up no route. It starts a
 * worker, and reports a changed route once that worker has run.
 * Return: True if it is stale.
 */
bool rdmareg_address_stale(const struct rdmareg_address *address);

/**
 * rdmareg_address_query() - describe an address
 * @address: the address
 * @info: filled in
 *
 * Context: Any. A changed route shows as it does in rdmareg_address_stale().
 */
void rdmareg_address_query(const struct rdmareg_address *address,
			   struct rdmareg_address_info *info);

/**
 * struct rdmareg_notify - a callback for an endpoint's or listener's events
 * @fn: optional. Called in any context when a connection request, completion or
 *	message arrives, or the endpoint ends. It may be called before the
 *	constructor returns, but never after the endpoint is destroyed. It must
 *	not sleep or call into the endpoint
 * @context: the argument of @fn
 */
struct rdmareg_notify {
	void (*fn)(void *context);
	void *context;
};

/**
 * struct rdmareg_listener_attr - options of a listener
 * @net: its network namespace. Default: the initial namespace
 * @backlog: how many connection requests can wait; more are refused. Default
 *	16, at most 1024
 * @notify: called for connection requests
 * @tos: the type of service of its conns. Default: the peer's on RoCE
 */
struct rdmareg_listener_attr {
	struct net *net;
	unsigned int backlog;
	struct rdmareg_notify notify;
	u8 tos;
};

/**
 * struct rdmareg_endpoint_attr - options of a conn or dgram
 * @queue: its queue sizes, and a conn's type of service
 * @notify: called for completions and messages, and when the endpoint ends
 * @src: the local IP address (rdmareg_conn_connect()). Default: the route's
 * @port: the device's port (dgram). Default: the first
 * @qkey: the Q_Key that senders must give (dgram)
 */
struct rdmareg_endpoint_attr {
	struct rdmareg_queue_attr queue;
	struct rdmareg_notify notify;
	const struct sockaddr *src;
	u32 port;
	u32 qkey;
};

/**
 * struct rdmareg_op - an operation; fields that it does not use must be zero
 * @cookie: returned in its completion
 * @opcode: what to do
 * @flags: none is defined
 * @length: in bytes (read, write, send)
 * @region: the local region, held until completion (read, write)
 * @offset: the first byte in it
 * @data: the message, copied at submission (send)
 * @remote_addr: the iova at the peer (read, write, atomics)
 * @operand: what to add, or to compare with (atomics)
 * @swap: what to store (compare-swap)
 * @address: where to send, held until completion (dgram)
 * @rkey: the peer's key (read, write, atomics)
 * @qpn: the receiver's QP (dgram)
 * @qkey: the receiver's Q_Key (dgram)
 */
struct rdmareg_op {
	u64 cookie;
	enum rdmareg_opcode opcode;
	u32 flags;
	u32 length;
	struct rdmareg_region *region;
	u64 offset;
	const void *data;
	u64 remote_addr;
	u64 operand;
	u64 swap;
	struct rdmareg_address *address;
	u32 rkey;
	u32 qpn;
	u32 qkey;
};

/**
 * rdmareg_listener_create() - listen for connections, in rdma_cm's TCP space
 * @local: the local IP address and port. The address may be a wildcard, and
 *	port 0 picks a free port
 * @attr: options, or NULL
 * @err: gets the cause of a failure
 *
 * A listener holds no reference to a device. If it is bound to a device that is
 * removed, the listener ends.
 *
 * Context: Process context. A privileged port needs the current task's
 * capability.
 * Return: The listener, or -EADDRINUSE, -EADDRNOTAVAIL, -EACCES,
 * -EAFNOSUPPORT, -EINVAL or -ENOMEM.
 */
struct rdmareg_listener *__must_check
rdmareg_listener_create(const struct sockaddr *local,
			const struct rdmareg_listener_attr *attr,
			struct rdmareg_error *err);

/**
 * rdmareg_listener_shutdown() - stop listening, and wake waiting accepts
 * @listener: the listener; waiting requests are refused
 *
 * Context: Process context.
 */
void rdmareg_listener_shutdown(struct rdmareg_listener *listener);

/**
 * rdmareg_listener_destroy() - shut a listener down and free it
 * @listener: a listener that no other call is using, or NULL. The conns that it
 *	accepted are not affected
 *
 * Context: Process context.
 */
void rdmareg_listener_destroy(struct rdmareg_listener *listener);

/**
 * rdmareg_listener_query() - describe a listener
 * @listener: the listener
 * @info: filled in
 *
 * Context: Any.
 */
void rdmareg_listener_query(struct rdmareg_listener *listener,
			    struct rdmareg_endpoint_info *info);

/**
 * rdmareg_conn_accept() - accept a connection into a domain
 * @domain: the domain, whose keys the peer can then use
 * @listener: the listener
 * @attr: options, or NULL
 * @timeout_ms: how long to wait for a request on the domain's device
 * @err: gets the cause of a failure
 *
 * The call returns once the reply is sent, and operations may be submitted at
 * once. If the peer never finishes connecting, the conn ends later; this call
 * does not fail.
 *
 * Context: Process context.
 * Return: A conn, which keeps @domain alive. -ETIMEDOUT; -ENOTCONN after a
 * shutdown; -EINVAL; -ENOMEM; or the driver's error.
 */
struct rdmareg_conn *__must_check
rdmareg_conn_accept(struct rdmareg_domain *domain,
		    struct rdmareg_listener *listener,
		    const struct rdmareg_endpoint_attr *attr, int timeout_ms,
		    struct rdmareg_error *err);

/**
 * rdmareg_conn_connect() - connect to a listener
 * @domain: the domain, whose keys the peer can then use
 * @dst: the peer's IP address and port
 * @attr: options, or NULL
 * @timeout_ms: for the whole call, including address resolution
 * @err: gets the cause of a failure
 *
 * Context: Process context, but not in an rdma_cm handler for an address event,
 * nor under a lock that such a handler takes. The call waits for the worker
 * that runs those handlers.
 * Return: A conn, which keeps @domain alive. -ECONNREFUSED; -ENETUNREACH;
 * -EHOSTUNREACH; -ETIMEDOUT; -EXDEV if only another device has a route;
 * -ENOBUFS if the neighbour table is full; -EINVAL; -ENOMEM; or the driver's
 * error.
 */
struct rdmareg_conn *__must_check
rdmareg_conn_connect(struct rdmareg_domain *domain, const struct sockaddr *dst,
		     const struct rdmareg_endpoint_attr *attr, int timeout_ms,
		     struct rdmareg_error *err);

/**
 * rdmareg_conn_submit() - start operations in order, all or none
 * @conn: the conn
 * @ops: the operations; the array is not kept
 * @count: how many
 * @err: gets the cause of a failure, and the index of the operation
 *
 * After a successful submit, each operation gets exactly one completion, even
 * if the conn fails. Consecutive reads and writes, up to 1 MiB in total,
 * complete together. An operation that is flushed (ECANCELED) may still have
 * taken effect. A write, message or atomic does not start until every earlier
 * read and atomic has been answered.
 *
 * Context: Process context. It does not wait for the peer.
 * Return: 0. -EAGAIN if the unreaped operations would exceed the queue's depth;
 * -ENOTCONN; -EKEYREVOKED, -EKEYEXPIRED, -ERANGE or -EXDEV for an unusable
 * region; -EMSGSIZE; -EOPNOTSUPP; or -EINVAL.
 */
int __must_check rdmareg_conn_submit(struct rdmareg_conn *conn,
				     const struct rdmareg_op *ops,
				     unsigned int count,
				     struct rdmareg_error *err);

/**
 * rdmareg_conn_reap() - take completions, in the order of submission
 * @conn: the conn
 * @completions: filled in
 * @min: how many to wait for
 * @max: the number of elements in @completions
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: The number of completions, which is less than @min only if the wait
 * ended early. If the wait ended early with no completion: -ETIMEDOUT, -EINTR,
 * -ENODEV or -ENOTCONN. -EINVAL if @min exceeds @max or the queue's depth.
 */
int __must_check rdmareg_conn_reap(struct rdmareg_conn *conn,
				   struct rdmareg_completion *completions,
				   unsigned int min, unsigned int max,
				   int timeout_ms, struct rdmareg_error *err);

/**
 * rdmareg_conn_receive() - take the next message
 * @conn: the conn
 * @buf: gets the message
 * @size: the size of @buf
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: The message's length. -ENOBUFS if the message is longer than @size;
 * it stays queued. -ENOMSG if it has immediate data; it stays queued for
 * rdmareg_conn_receive_immediate(). -ETIMEDOUT. -ENOTCONN once the conn has
 * ended, every operation has completed, and no message is left.
 */
int __must_check rdmareg_conn_receive(struct rdmareg_conn *conn, void *buf,
				      size_t size, int timeout_ms,
				      struct rdmareg_error *err);

/**
 * rdmareg_conn_receive_immediate() - take the next message and its immediate data
 * @conn: the conn
 * @buf: gets the message
 * @size: the size of @buf
 * @immediate: gets the immediate data; NULL discards it
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Only a peer that uses verbs directly can send immediate data. An RDMA write
 * with immediate data arrives as an empty message, after its bytes are in
 * place.
 *
 * Context: Process context.
 * Return: As rdmareg_conn_receive(), but never -ENOMSG.
 */
int __must_check
rdmareg_conn_receive_immediate(struct rdmareg_conn *conn, void *buf,
			       size_t size, struct rdmareg_immediate *immediate,
			       int timeout_ms, struct rdmareg_error *err);

/**
 * rdmareg_conn_shutdown() - disconnect, and wake all waiters
 * @conn: the conn
 *
 * When it returns, every operation has completed and can be reaped.
 *
 * Context: Process context.
 */
void rdmareg_conn_shutdown(struct rdmareg_conn *conn);

/**
 * rdmareg_conn_destroy() - shut a conn down and free it
 * @conn: a conn that no other call is using, or NULL
 *
 * Context: Process context.
 */
void rdmareg_conn_destroy(struct rdmareg_conn *conn);

/**
 * rdmareg_conn_query() - describe a conn
 * @conn: the conn
 * @info: filled in
 *
 * Context: Any.
 */
void rdmareg_conn_query(struct rdmareg_conn *conn,
			struct rdmareg_endpoint_info *info);

/**
 * rdmareg_conn_qp() - borrow a conn's QP, only for &rdmareg_region_attr.qp
 * @conn: the conn
 *
 * Context: Any.
 * Return: The QP, valid until the conn is destroyed.
 */
struct ib_qp *rdmareg_conn_qp(const struct rdmareg_conn *conn);

/**
 * rdmareg_dgram_create() - create a datagram endpoint
 * @domain: the domain of the addresses that it sends through
 * @attr: options, or NULL
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: A dgram, which keeps @domain alive. -EOPNOTSUPP on iWARP; -EINVAL;
 * -EMSGSIZE; -ENOMEM; or the driver's error.
 */
struct rdmareg_dgram *__must_check
rdmareg_dgram_create(struct rdmareg_domain *domain,
		     const struct rdmareg_endpoint_attr *attr,
		     struct rdmareg_error *err);

/**
 * rdmareg_dgram_submit() - start sends in order, all or none
 * @dgram: the dgram
 * @ops: %RDMAREG_OP_SEND operations. A completion does not mean that the
 *	datagram arrived
 * @count: how many
 * @err: gets the cause of a failure, and the index of the operation
 *
 * Context: Process context.
 * Return: As rdmareg_conn_submit(), or -ESTALE for a stale address.
 */
int __must_check rdmareg_dgram_submit(struct rdmareg_dgram *dgram,
				      const struct rdmareg_op *ops,
				      unsigned int count,
				      struct rdmareg_error *err);

/**
 * rdmareg_dgram_reap() - take completions, in the order of submission
 * @dgram: the dgram
 * @completions: filled in
 * @min: how many to wait for
 * @max: the number of elements in @completions
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: As rdmareg_conn_reap().
 */
int __must_check rdmareg_dgram_reap(struct rdmareg_dgram *dgram,
				    struct rdmareg_completion *completions,
				    unsigned int min, unsigned int max,
				    int timeout_ms, struct rdmareg_error *err);

/**
 * rdmareg_dgram_receive() - take the next datagram
 * @dgram: the dgram
 * @buf: gets the payload
 * @size: the size of @buf
 * @sender: gets where it came from, and any immediate data; may be NULL
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: As rdmareg_conn_receive().
 */
int __must_check rdmareg_dgram_receive(struct rdmareg_dgram *dgram, void *buf,
				       size_t size,
				       struct rdmareg_sender *sender,
				       int timeout_ms,
				       struct rdmareg_error *err);

/**
 * rdmareg_dgram_shutdown() - stop a dgram, and wake all waiters
 * @dgram: the dgram
 *
 * Context: Process context.
 */
void rdmareg_dgram_shutdown(struct rdmareg_dgram *dgram);

/**
 * rdmareg_dgram_destroy() - shut a dgram down and free it
 * @dgram: a dgram that no other call is using, or NULL
 *
 * Context: Process context.
 */
void rdmareg_dgram_destroy(struct rdmareg_dgram *dgram);

/**
 * rdmareg_dgram_query() - describe a dgram
 * @dgram: the dgram
 * @info: filled in
 *
 * Context: Any.
 */
void rdmareg_dgram_query(struct rdmareg_dgram *dgram,
			 struct rdmareg_endpoint_info *info);

#endif /* _LINUX_RDMAREG_H */
