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
 * errno. A last argument ``err`` may be NULL; otherwise a failure stores its
 * cause there, for rdmareg_error_format(). Attribute structs gain fields over
 * time and zero is always the default, so initialise them by name; none is
 * used after the call returns.
 *
 * Timeouts are in milliseconds: 0 does not wait for a peer, and a negative one
 * has no limit. Such a wait also ends with -EINTR on a signal, and with -ENODEV
 * when the device is being removed.
 */

struct bio_vec;
struct net;
struct rdmareg_address;
struct rdmareg_attach_point;
struct rdmareg_conn;
struct rdmareg_dgram;
struct rdmareg_domain;
struct rdmareg_listener;
struct rdmareg_pool;
struct rdmareg_region;
struct rdmareg_slot;
struct rdmareg_span;
struct sockaddr;

/**
 * rdmareg_error_format() - describe a failure in words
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
int rdmareg_access_to_ib(unsigned int access);

/**
 * rdmareg_access_from_ib() - convert ``IB_ACCESS_*`` to rights
 * @ib_access: the flags
 *
 * Context: Any.
 * Return: &enum rdmareg_access, or -EOPNOTSUPP if a bit has no counterpart.
 */
int rdmareg_access_from_ib(unsigned int ib_access);

/**
 * rdmareg_access_format() - write rights as text
 * @access: &enum rdmareg_access; undefined bits are shown in hexadecimal
 * @buf: gets, say, "local-write,remote-read", or "local-read" for no flag
 * @size: the size of @buf; %RDMAREG_ACCESS_TEXT_MAX is always enough
 *
 * Context: Any.
 * Return: 0, or -ENOBUFS if the text was cut.
 */
int rdmareg_access_format(unsigned int access, char *buf, size_t size);

/**
 * rdmareg_access_parse() - read rights from text
 * @text: names, parted by commas, bars or spaces; case, and "_" for "-", do not
 *	matter
 * @access: gets the &enum rdmareg_access
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: 0, or -EINVAL for an unknown name or none at all.
 */
int rdmareg_access_parse(const char *text, unsigned int *access,
			 struct rdmareg_error *err);

/**
 * struct rdmareg_client - one consumer; zero what you do not set
 * @name: shown in listings and by ``rdma resource``; must outlive the client
 * @add: optional. Called for each device, present or new; it may sleep and make
 *	domains. After an error, the device is closed to this client, @remove is
 *	not called, and no domain may be left
 * @remove: optional. Called when the device or the client goes; it may sleep.
 *	New domains are already refused
 *
 * A removal ends once every domain on the device is put, with all that was made in
 * it, and until then logs who holds it up. The client may put its domains in
 * @remove, on rdma_cm's %RDMA_CM_EVENT_DEVICE_REMOVAL, in an ib_client of its own,
 * or from another thread. It must not wait in one of these places for another.
 * ib_core frees the CQs of ib_cq_pool_get() after the last ib_client, so give
 * those back in a callback, or before destroying the last rdma_cm id.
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
 * rdmareg_client_register() - start to hear of devices
 * @client: stays the caller's, and in place until it is unregistered
 *
 * Context: Process context, normally the consumer's module init.
 * Return: 0, or -EINVAL without a name.
 */
int rdmareg_client_register(struct rdmareg_client *client);

/**
 * rdmareg_client_unregister() - remove every device from a client
 * @client: a registered client
 *
 * When it returns, the client has no domain and no callback is running.
 *
 * Context: Process context; not from one of the client's callbacks.
 */
void rdmareg_client_unregister(struct rdmareg_client *client);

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
 * @net: the namespace of its addresses and conns. Default: the initial one
 */
struct rdmareg_domain_attr {
	struct net *net;
};

/**
 * rdmareg_domain_create() - make a protection domain
 * @client: its owner
 * @device: a device that was added to @client
 * @attr: options, or NULL
 * @err: gets the cause of a failure
 *
 * Any peer of any QP in a domain can guess its keys, so parties that do not
 * trust each other need a domain each.
 *
 * Context: Process context.
 * Return: A domain with one reference. -ENODEV if the client does not have the
 * device, or no longer; -ENOMEM; or the driver's error.
 */
struct rdmareg_domain *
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
 * What was made in it through this API holds its own references. The caller's
 * QPs do not: destroy them first.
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
 * rdmareg_domain_revoke() - kill every key in a domain
 * @domain: the domain; new objects can still be made in it
 * @err: gets the cause of a failure
 *
 * Whatever in it has keys loses them for good: regions are revoked, spans are
 * retired, and pools are fenced. For that, it first drains each QP on which an
 * I/O has a live key, unless the driver has destroyed that QP. Objects that are
 * made during the call may survive it.
 *
 * Context: As rdmareg_region_revoke(). Like any other use of such a QP, the call must
 * not overlap ib_destroy_qp() on it.
 * Return: 0, or the first error of the driver; it goes on to the other keys.
 */
int rdmareg_domain_revoke(struct rdmareg_domain *domain,
			  struct rdmareg_error *err);

/**
 * struct rdmareg_region_attr - how to register memory
 * @access: &enum rdmareg_access
 * @flags: %RDMAREG_REGION_CREATE_IOVA
 * @iova: with that flag, the first byte's address for keys; it must have that
 *	byte's page offset. Default: the address of user memory, and a constant
 *	plus the page offset for kernel memory
 * @qp: a connected QP of the domain for a fast registration to go through;
 *	needed with %RDMAREG_DEVICE_NEEDS_QP. It must have a free send slot and a
 *	send CQ from ib_alloc_cq() that is polled without the caller's help. If
 *	the request fails or takes 10 seconds, the QP is left in error
 * @release: optional. Called once, in process context, after the last put: the
 *	key is dead, the memory unmapped and unpinned, and it may free the
 *	storage. It is not called if creation fails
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
 * @buf: the first byte; not on a stack and not static. It stays the caller's,
 *	who must keep it until the region is revoked or released
 * @length: in bytes; its pages may cover the device's max_fast_length
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: Process context; not the completion handler of @attr->qp.
 * Return: A region with one reference and working keys. -EINVAL for a bad
 * length, iova or set of rights; -EOPNOTSUPP for what the device cannot do;
 * -EMSGSIZE if it is too large; -EOVERFLOW; -EFAULT for memory unfit for DMA;
 * -ENOMEM; -EIO; or the driver's error. -ENOTRECOVERABLE if the device failed both
 * to register the memory and to destroy the MR: never free or reuse that memory.
 */
struct rdmareg_region *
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
 * Return: As rdmareg_region_create(), or -ERANGE if the pages are too few.
 */
struct rdmareg_region *
rdmareg_region_create_pages(struct rdmareg_domain *domain,
			    struct page *const *pages, unsigned int npages,
			    size_t offset, size_t length,
			    const struct rdmareg_region_attr *attr,
			    struct rdmareg_error *err);

/**
 * rdmareg_region_create_sg() - register the pages of a scatterlist
 * @domain: the domain
 * @sgl: the list, which is not kept; its DMA addresses are not used. Entries
 *	must adjoin, or meet at page boundaries
 * @nents: its entries
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_region_create().
 * Return: As rdmareg_region_create(); a gap is -EINVAL, and a list that ends
 * before @nents entries -ERANGE.
 */
struct rdmareg_region *
rdmareg_region_create_sg(struct rdmareg_domain *domain, struct scatterlist *sgl,
			 unsigned int nents,
			 const struct rdmareg_region_attr *attr,
			 struct rdmareg_error *err);

/**
 * rdmareg_region_create_bvec() - register an array of bio_vecs
 * @domain: the domain
 * @bvec: the array, which is not kept. Entries must adjoin, or meet at page
 *	boundaries
 * @count: its entries
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_region_create().
 * Return: As rdmareg_region_create(); a gap is -EINVAL.
 */
struct rdmareg_region *
rdmareg_region_create_bvec(struct rdmareg_domain *domain,
			   const struct bio_vec *bvec, unsigned int count,
			   const struct rdmareg_region_attr *attr,
			   struct rdmareg_error *err);

/**
 * rdmareg_region_create_user() - pin and register the current process's memory
 * @domain: the domain
 * @addr: the first byte
 * @length: in bytes; its pages may cover the device's max_user_length
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * The pages are charged to RLIMIT_MEMLOCK. The region may outlive the process,
 * and any task may revoke or put it.
 *
 * Context: The process that owns the memory, without its mmap lock.
 * Return: As rdmareg_region_create(). -EFAULT if the range is not mapped with
 * these rights, or would let a device write a disk file; -ENOMEM over
 * RLIMIT_MEMLOCK, and -EPERM if that is zero.
 */
struct rdmareg_region *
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
 * @regions: gets a region with one reference for each, or NULLs after a failure
 * @err: gets the cause of a failure, with the index of the request at fault
 *
 * After a failure nothing is left registered, and no release callback has run.
 *
 * Context: As rdmareg_region_create(), or rdmareg_region_create_user().
 * Return: 0, an error of those two, or -EINVAL for @count.
 */
int rdmareg_region_create_batch(struct rdmareg_domain *domain,
				const struct rdmareg_region_request *requests,
				unsigned int count,
				struct rdmareg_region **regions,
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
 * @attr: rights and options. By default a byte has the iova that it has in
 *	@parent. The release callback tells only that the window's key is dead
 * @err: gets the cause of a failure
 *
 * A window is a region: it is queried, revoked and put as one. Revoking @parent
 * revokes it too. Its rights may exceed those of @parent, except that one which
 * can be written needs %RDMAREG_ACCESS_LOCAL_WRITE there, and then has it too.
 *
 * Context: As rdmareg_region_create().
 * Return: As rdmareg_region_create(); -ERANGE; -EINVAL for the flags of @parent;
 * -EKEYREVOKED or -EKEYEXPIRED for its state.
 */
struct rdmareg_region *
rdmareg_window_create(struct rdmareg_region *parent, u64 offset, u64 length,
		      const struct rdmareg_region_attr *attr,
		      struct rdmareg_error *err);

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
 * The last put kills the key, unmaps, unpins and calls the release callback, in
 * that order, before it returns. Should the driver fail to kill the key, the
 * memory is never given back: it stays pinned and the callback is not called.
 *
 * Context: Process context.
 */
void rdmareg_region_put(struct rdmareg_region *region);

/**
 * rdmareg_region_put_async() - drop a reference without sleeping
 * @region: the region, or NULL
 *
 * A worker does the last put's work, so the key lives a little longer. Only the
 * release callback tells when the memory is free. That worker may wait for
 * memory, so do not make the end of a write-back depend on it.
 *
 * Context: Any.
 */
void rdmareg_region_put_async(struct rdmareg_region *region);

/**
 * rdmareg_region_revoke() - kill a region's keys, whoever holds it
 * @region: the region; references to it stay valid
 * @err: gets the cause of a failure
 *
 * On success its keys, and those of its windows, are dead, and what it mapped
 * and pinned is given back. A connection that is using a key at that moment, or
 * uses it later, ends. Revoking twice is harmless.
 *
 * Context: Process context. It waits for rdmareg_region_put_mr().
 * Return: 0, or the driver's error, and then the keys may still work.
 */
int rdmareg_region_revoke(struct rdmareg_region *region,
			  struct rdmareg_error *err);

/**
 * rdmareg_region_set_deadline() - set, move or clear a region's deadline
 * @region: a region or window
 * @deadline_ms: the time from now after which a worker revokes it, or 0 for
 *	never. Time spent in suspend counts
 * @err: gets the cause of a failure
 *
 * The key dies shortly after the deadline, never before. Rely on its death only
 * once rdmareg_region_query() shows %RDMAREG_REGION_REVOKED, or after a revoke.
 *
 * Context: Process context.
 * Return: 0; -EKEYEXPIRED if the old deadline has passed; -EKEYREVOKED; -ENOMEM.
 */
int rdmareg_region_set_deadline(struct rdmareg_region *region, u64 deadline_ms,
				struct rdmareg_error *err);

/**
 * rdmareg_region_query() - get a region's keys, range, rights and state
 * @region: the region
 * @info: filled in. The keys of a revoked region are those that it had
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
 * Return: What rdmareg_region_create() was given, or a window's place in that;
 * NULL for other regions.
 */
void *rdmareg_region_buffer(const struct rdmareg_region *region);

/**
 * rdmareg_region_get_mr() - borrow the raw MR
 * @region: a region that the caller holds until rdmareg_region_put_mr()
 *
 * Revocation waits for the MR to come back, so hold it briefly. Do not remap,
 * invalidate or deregister it.
 *
 * Context: Any.
 * Return: The MR, or NULL once revocation has begun.
 */
struct ib_mr *rdmareg_region_get_mr(struct rdmareg_region *region);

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
 * Return: 0; -EINVAL without a remote right; -EKEYREVOKED or -EKEYEXPIRED.
 */
int rdmareg_region_token(const struct rdmareg_region *region,
			 struct rdmareg_token *token,
			 struct rdmareg_error *err);

/**
 * rdmareg_token_slice() - narrow a token to a part of its range
 * @token: the token
 * @offset: the part's first byte, counted from the token's
 * @length: in bytes
 * @slice: filled in; may be @token
 * @err: gets the cause of a failure
 *
 * The key stays the same, so a slice keeps nobody from the rest. A window does.
 *
 * Context: Any.
 * Return: 0; -ERANGE if the part is not all inside; -EINVAL if it is empty; or
 * an error of rdmareg_token_encode() for @token.
 */
int rdmareg_token_slice(const struct rdmareg_token *token, u64 offset,
			u64 length, struct rdmareg_token *slice,
			struct rdmareg_error *err);

/**
 * rdmareg_token_encode() - write a token's binary form
 * @token: the token
 * @buf: gets %RDMAREG_TOKEN_SIZE bytes, at any alignment
 * @size: the size of @buf
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: 0 or -ENOBUFS. For a token that no region could have: -EINVAL,
 * -EOVERFLOW or -EOPNOTSUPP.
 */
int rdmareg_token_encode(const struct rdmareg_token *token, void *buf,
			 size_t size, struct rdmareg_error *err);

/**
 * rdmareg_token_decode() - read a token's binary form
 * @buf: the bytes, which need not be trusted
 * @size: how many; exactly %RDMAREG_TOKEN_SIZE
 * @token: filled in on success
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: 0; -EBADMSG; -EPROTONOSUPPORT for another version; or an error of
 * rdmareg_token_encode() for what they hold.
 */
int rdmareg_token_decode(const void *buf, size_t size,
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
int rdmareg_token_format(const struct rdmareg_token *token, char *buf,
			 size_t size, struct rdmareg_error *err);

/**
 * rdmareg_token_parse() - read a token from text
 * @text: in either letter case; space and line ends around it do not matter
 * @token: filled in on success
 * @err: gets the cause of a failure
 *
 * Context: Any.
 * Return: As rdmareg_token_decode().
 */
int rdmareg_token_parse(const char *text, struct rdmareg_token *token,
			struct rdmareg_error *err);

/**
 * struct rdmareg_pool_attr - the size of a pool
 * @mrs: how many MRs: the queue's depth times @max_keys never runs out
 * @mr_length: the bytes that one MR must hold, at any alignment; the pool adds
 *	the spare page. Default: 1 MiB, or what the device allows if that is less
 * @max_keys: the most MRs for one I/O. Default 1
 */
struct rdmareg_pool_attr {
	unsigned int mrs;
	unsigned int mr_length;
	unsigned int max_keys;
};

/**
 * struct rdmareg_pool_limits - what a driver needs to size its queues
 * @max_length: an I/O of up to this many bytes with no gap always fits, and can
 *	be mapped for DMA even if that takes a bounce buffer
 * @max_segments: the scatterlist entries that such an I/O can have
 * @boundary_mask: there is no gap where entries meet on multiples of this plus
 *	one: the block layer's virt_boundary_mask
 * @max_keys: the most MRs for one I/O; each gap starts another
 * @send_slots: the most send-queue entries that the pool adds to one I/O
 * @bounced: DMA mapping may move an entry to a bounce buffer, at another page
 *	offset, so each entry may start another key. Then allow @max_keys entries
 *	in an I/O, with buffers aligned to the logical block size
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
 * struct rdmareg_key - how a peer reaches one stretch of an I/O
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
 * @done: called once for each rdmareg_io_finish() that gave -EINPROGRESS,
 *	perhaps before that returns, in any context; it must not sleep. With 0 or
 *	-ECANCELED the keys are dead. -ECANCELED means that the QP failed, and the
 *	MRs were destroyed instead. With -EIO even that failed
 *
 * Zero it and set @done once; it can then be used for one I/O after another.
 * Calls on one I/O must not overlap. Those on a pool's other I/Os, and the
 * fence, may.
 */
struct rdmareg_io {
	void (*done)(struct rdmareg_io *io, int error);

	/* private: */
	struct rdmareg_pool *pool;
	struct rdmareg_slot *slots;
	struct rdmareg_span *span;
	struct llist_node node;
	unsigned int state;
};

/**
 * rdmareg_pool_create() - make a pool of per-I/O keys, for one queue
 * @domain: the domain, which the pool keeps alive
 * @attr: its size
 * @err: gets the cause of a failure
 *
 * A pool is tied to no QP, so it can be made first and size the QP. The QPs
 * must be of @domain, with send CQs from ib_alloc_cq() or ib_cq_pool_get().
 *
 * Context: Process context. Neither it nor the RDMA driver starts I/O to reclaim
 * memory, so a disk's recovery can call it.
 * Return: The pool. -EINVAL if it has fewer MRs than one I/O may take;
 * -EMSGSIZE if the device's MRs are too small; -EOPNOTSUPP; -ENOSPC; -ENOMEM;
 * or the driver's error.
 */
struct rdmareg_pool *rdmareg_pool_create(struct rdmareg_domain *domain,
					 const struct rdmareg_pool_attr *attr,
					 struct rdmareg_error *err);

/**
 * rdmareg_pool_grow() - add MRs to a pool that may be in use, all or none
 * @pool: the pool
 * @mrs: how many more
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_pool_create().
 * Return: 0, -ESHUTDOWN if it is fenced, -ENOSPC, -ENOMEM, or the driver's error.
 */
int rdmareg_pool_grow(struct rdmareg_pool *pool, unsigned int mrs,
		      struct rdmareg_error *err);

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
 * rdmareg_pool_fence() - kill every key of a pool, for good
 * @pool: a pool whose QPs are drained
 *
 * It stops new finds, maps and posts, and waits out those under way. When it
 * returns 0, each callback that was owed has run and every I/O can be released.
 * It may be repeated. Spans are not touched.
 *
 * A device that has failed for good refuses to deregister until it is reset, and
 * the reset waits for its removal. So while the device is being removed,
 * the fence tries for a second and then abandons the MRs to that reset.
 *
 * Context: Process context. The RDMA driver may allocate, but reclaim does no I/O.
 * Return: 0, or the driver's error; then I/Os with live keys stay unreleasable.
 * -ENODEV if it abandoned MRs. The pool then counts as fenced, so every I/O can be
 * released; end those I/Os with an error.
 */
int rdmareg_pool_fence(struct rdmareg_pool *pool);

/**
 * rdmareg_pool_destroy() - fence a pool and free it
 * @pool: a pool whose QPs are drained, or NULL. If a finish could run after the
 *	drain, drain again after the fence
 *
 * Release the pool's I/Os first. If one is left, a warning is logged, and the
 * pool's memory stays until that I/O is released.
 *
 * Context: Process context.
 */
void rdmareg_pool_destroy(struct rdmareg_pool *pool);

/**
 * rdmareg_io_find() - use a span's key, if the I/O lies inside a span
 * @pool: the pool of the I/O's queue
 * @io: an idle I/O
 * @sgl: its pages, not yet mapped for DMA
 * @nents: the entries of @sgl
 * @access: the rights that it needs; the span's key may have more
 * @key: gets the one key for all of it
 *
 * On a hit, skip DMA mapping and rdmareg_io_map(), and go on as usual. The I/O
 * holds a lease on the span until it is released. Finishing it kills no key, so
 * if the peer has not answered, drain the QP before the pages go back.
 *
 * Context: Any. It does not sleep or allocate.
 * Return: 0 for a hit and -ENOENT for a miss. -ESHUTDOWN if the pool is fenced;
 * -EBUSY if @io is not idle.
 */
int rdmareg_io_find(struct rdmareg_pool *pool, struct rdmareg_io *io,
		    struct scatterlist *sgl, unsigned int nents,
		    unsigned int access, struct rdmareg_key *key);

/**
 * rdmareg_io_map() - take MRs for an I/O, all that it needs or none
 * @pool: the pool of the I/O's queue
 * @io: an idle I/O
 * @sgl: its memory, mapped for DMA by the caller until the I/O is released
 * @dma_nents: the mapped entries of @sgl
 * @access: exactly the keys' rights: LOCAL_WRITE and the three remote ones
 * @iova_tag: the upper 32 bits of each iova; the lower hold only a page offset
 * @keys: gets one key for each stretch, in order. They work once posted
 * @max_keys: the room in @keys
 *
 * Context: Any. It does not sleep or allocate.
 * Return: The number of keys. -EAGAIN if the pool is empty; -EMSGSIZE if the
 * I/O is too large or has too many gaps; -ESHUTDOWN if the pool is fenced;
 * -EBUSY if @io is not idle; -EINVAL or -EOPNOTSUPP for the rights, an empty list
 * or a NULL &rdmareg_io.done; or the driver's error.
 */
int rdmareg_io_map(struct rdmareg_pool *pool, struct rdmareg_io *io,
		   struct scatterlist *sgl, int dma_nents, unsigned int access,
		   u32 iova_tag, struct rdmareg_key *keys,
		   unsigned int max_keys);

/**
 * rdmareg_io_post() - post the caller's request behind the I/O's registrations
 * @io: an I/O that was mapped or found; an idle one adds nothing
 * @qp: the QP
 * @wr: the caller's chain. Registrations are not signalled, so it should be. The
 *	request that lets the peer answer must be its last
 *
 * After a failure, rdmareg_io_release() tells whether anything was posted. If
 * so, the pages must be kept until the fence.
 *
 * Context: Any. It does not sleep or allocate.
 * Return: 0; -ESHUTDOWN if the pool is fenced; -EBUSY if @io is posted already;
 * -EXDEV for a QP of another domain; or the error of ib_post_send().
 */
int rdmareg_io_post(struct rdmareg_io *io, struct ib_qp *qp,
		    const struct ib_send_wr *wr);

/**
 * rdmareg_io_finish() - kill the keys of an I/O that is answered or given up
 * @io: the I/O
 * @qp: the QP that it was posted on
 * @inv_rkey: the key that the peer invalidated with its answer, or NULL
 *
 * A peer can answer what was not yet sent, and some devices accept an
 * invalidation that overtakes its registration. So hold an answer back until the
 * post has returned or the I/O's own request has completed.
 *
 * Context: Any. It does not sleep or allocate.
 * Return: 0 if no key is live. -EINPROGRESS if invalidations were posted, and
 * &rdmareg_io.done follows. -EPROTO if the peer invalidated a key that is not
 * this I/O's to lose; the I/O is as it was. -EBUSY if it is being finished
 * already; -EXDEV for another QP.
 * -ESHUTDOWN during a fence, -EIO after a post that failed halfway, or the error
 * of ib_post_send(): after these three, only the fence kills the keys.
 */
int rdmareg_io_finish(struct rdmareg_io *io, struct ib_qp *qp,
		      const u32 *inv_rkey);

/**
 * rdmareg_pool_stray_key() - report a remote invalidation that no I/O accounts for
 * @pool: the pool of the queue that received it
 * @rkey: the key that the peer invalidated
 *
 * If that is a span's key, the span is retired, or it would break each later
 * connection too. rdmareg_io_finish() sees to that itself, so call this for an
 * answer that you drop.
 *
 * Context: Any. It takes time in proportion to the number of spans.
 */
void rdmareg_pool_stray_key(struct rdmareg_pool *pool, u32 rkey);

/**
 * rdmareg_io_release() - give back an I/O's MRs or lease, and make it idle
 * @io: an I/O whose own work requests have completed. If its finish gave
 *	-EINPROGRESS, not before &rdmareg_io.done is called or the pool is fenced
 *
 * Only after this has succeeded may the pages be unmapped and go back.
 *
 * Context: Any. It does not sleep or allocate.
 * Return: 0, or -EBUSY if a key may be live; the I/O is then as it was. Finish
 * it, or fence the pool, and release it again.
 */
int rdmareg_io_release(struct rdmareg_io *io);

/**
 * struct rdmareg_span_attr - how to preregister memory
 * @access: its keys' rights: LOCAL_WRITE and the three remote ones
 * @max_io: an I/O inside the span of up to this many bytes always hits, because
 *	the span's MRs overlap by that much. Default: 1 MiB, or half an MR if that
 *	is less
 * @qp: as in &struct rdmareg_region_attr
 * @release: optional. Called once, in process context, after removal and the
 *	last lease, when the keys are dead and the pages unmapped and unpinned. It
 *	is not called if creation fails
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
 * @domain: the domain, which the span keeps alive; all its pools see the span
 * @pages: the pages, which stay the caller's; the array is not kept
 * @npages: how many; there may be more than one MR holds
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Its keys outlive single I/Os: the peer can reach all of it at any time.
 *
 * Context: Process context.
 * Return: The span, or an error as of rdmareg_region_create_pages().
 */
struct rdmareg_span *rdmareg_span_create(struct rdmareg_domain *domain,
					 struct page *const *pages,
					 unsigned long npages,
					 const struct rdmareg_span_attr *attr,
					 struct rdmareg_error *err);

/**
 * rdmareg_span_create_user() - pin and preregister the current process's memory
 * @domain: the domain, which the span keeps alive
 * @addr: the first byte
 * @length: in bytes; there may be more than one MR holds
 * @attr: rights and options
 * @err: gets the cause of a failure
 *
 * Context: As rdmareg_region_create_user().
 * Return: The span, or an error as of rdmareg_region_create_user().
 */
struct rdmareg_span *
rdmareg_span_create_user(struct rdmareg_domain *domain, void __user *addr,
			 size_t length, const struct rdmareg_span_attr *attr,
			 struct rdmareg_error *err);

/**
 * rdmareg_span_remove() - give a span up
 * @span: the span, or NULL
 *
 * No I/O finds it any more. Those that hold leases go on, and it ends as a
 * region does when the last is released, or here if there is none.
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
 * @attr: for each span, without a release callback; @attr->qp must live until
 *	rdmareg_unpublish()
 * @err: gets the cause of a failure
 *
 * A process needs CAP_SYS_ADMIN to attach. It gets no key and no other use of
 * @domain, and never holds up its release.
 *
 * Context: Process context.
 * Return: The attach point. -EEXIST; -EINVAL, -EOPNOTSUPP or -EMSGSIZE for the
 * name or @attr; -ENODEV; or -ENOMEM.
 */
struct rdmareg_attach_point *
rdmareg_publish(struct rdmareg_domain *domain, const char *name,
		const struct rdmareg_span_attr *attr,
		struct rdmareg_error *err);

/**
 * rdmareg_unpublish() - withdraw an attach point and free it
 * @point: the attach point, or NULL
 *
 * Before it returns, every span that was attached there is revoked and
 * unpinned, leased or not, so end I/O first. Removing the device does the same
 * after the client's remove callback, but this call must still free @point.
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
 * Equal requests share one address, which stays cached after its last put. A hit
 * neither waits nor allocates.
 *
 * Context: Process context.
 * Return: An address with a reference for the caller. -EINVAL or -EDESTADDRREQ
 * for a bad attribute; -EADDRNOTAVAIL for an empty GID index; -ENETUNREACH;
 * -EHOSTUNREACH; -ENOSPC if all the device's handles are held; -ESTALE if the
 * network keeps changing; -ENOBUFS if the neighbour table is full;
 * -EOPNOTSUPP on iWARP; -ENOMEM; or the driver's error.
 */
struct rdmareg_address *
rdmareg_address_create(struct rdmareg_domain *domain,
		       const struct rdmareg_address_attr *attr, int timeout_ms,
		       struct rdmareg_error *err);

/**
 * rdmareg_address_resolve() - get an address from an IP address
 * @domain: a domain on a RoCE device
 * @dst: the destination
 * @attr: options, or NULL; its own destination is not used
 * @timeout_ms: for finding the next hop's MAC address
 * @err: gets the cause of a failure
 *
 * It takes a route by the domain's device, that route's source GID and hop limit,
 * and RoCE v2.
 *
 * Context: Process context.
 * Return: As rdmareg_address_create(); -EAFNOSUPPORT; or -EXDEV if only another
 * device has a route.
 */
struct rdmareg_address *
rdmareg_address_resolve(struct rdmareg_domain *domain,
			const struct sockaddr *dst,
			const struct rdmareg_resolve_attr *attr, int timeout_ms,
			struct rdmareg_error *err);

/**
 * rdmareg_address_from_wc() - get the address that answers a receive completion
 * @domain: the domain
 * @port: the port that received it
 * @wc: a successful completion on a UD QP
 * @grh: the first 40 bytes of its buffer
 * @timeout_ms: for finding the next hop's MAC address
 * @err: gets the cause of a failure
 *
 * It keeps the traffic class and flow label, and takes the route's hop limit.
 *
 * Context: Process context.
 * Return: As rdmareg_address_create().
 */
struct rdmareg_address *
rdmareg_address_from_wc(struct rdmareg_domain *domain, u32 port,
			const struct ib_wc *wc, const struct ib_grh *grh,
			int timeout_ms, struct rdmareg_error *err);

/**
 * rdmareg_address_reply() - get the address that answers a dgram's message
 * @domain: the domain
 * @sender: from rdmareg_dgram_receive()
 * @timeout_ms: for finding the next hop's MAC address
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: As rdmareg_address_from_wc().
 */
struct rdmareg_address *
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
 * @address: the address, or NULL. Hold it until each send through it completes
 *
 * After the last one it is idle: cached, but no longer keeping its domain alive.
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
 * rdmareg_address_stale() - tell whether the network changed under an address
 * @address: the address
 *
 * It turns stale, for good, when its source GID goes, its next hop or that hop's
 * MAC address changes, or its port goes down. A send through a stale address can
 * put the QP in error, so check before each, and ask for it again if it is.
 *
 * Context: Any. With interrupts off, a changed route shows only after a worker
 * has run.
 * Return: True if it is stale.
 */
bool rdmareg_address_stale(const struct rdmareg_address *address);

/**
 * rdmareg_address_query() - describe an address
 * @address: the address
 * @info: filled in
 *
 * Context: Any.
 */
void rdmareg_address_query(const struct rdmareg_address *address,
			   struct rdmareg_address_info *info);

/**
 * struct rdmareg_notify - how an endpoint tells its owner to look
 * @fn: optional. Called in any context when a request, completion or message
 *	arrives or the endpoint ends, perhaps before its constructor returns and
 *	never after it is destroyed. It must not sleep or call into the endpoint
 * @context: the argument of @fn
 */
struct rdmareg_notify {
	void (*fn)(void *context);
	void *context;
};

/**
 * struct rdmareg_listener_attr - options of a listener
 * @net: its namespace. Default: the initial one
 * @backlog: requests that can wait; more are refused. Default 16, at most 1024
 * @notify: tells of requests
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
 * @queue: its sizes, and a conn's type of service
 * @notify: tells of completions, messages and its end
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
 * @local: where; may be a wildcard, and port 0 picks a free port
 * @attr: options, or NULL
 * @err: gets the cause of a failure
 *
 * A listener holds no device. If it is bound to one that goes, it ends.
 *
 * Context: Process context; the current task's right to a low port counts.
 * Return: The listener, or -EADDRINUSE, -EADDRNOTAVAIL, -EACCES,
 * -EAFNOSUPPORT, -EINVAL or -ENOMEM.
 */
struct rdmareg_listener *
rdmareg_listener_create(const struct sockaddr *local,
			const struct rdmareg_listener_attr *attr,
			struct rdmareg_error *err);

/**
 * rdmareg_listener_shutdown() - stop listening, and wake those who accept
 * @listener: the listener; waiting requests are refused
 *
 * Context: Process context.
 */
void rdmareg_listener_shutdown(struct rdmareg_listener *listener);

/**
 * rdmareg_listener_destroy() - shut a listener down and free it
 * @listener: a listener that no other call is using, or NULL. Its conns live on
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
 * @timeout_ms: for a request to arrive on the domain's device
 * @err: gets the cause of a failure
 *
 * It returns once the reply is sent. Operations may be submitted at once, and
 * a peer that never finishes connecting ends the conn, not this call.
 *
 * Context: Process context.
 * Return: A conn, which keeps @domain alive. -ETIMEDOUT; -ENOTCONN after a
 * shutdown; -EINVAL; -ENOMEM; or the driver's error.
 */
struct rdmareg_conn *
rdmareg_conn_accept(struct rdmareg_domain *domain,
		    struct rdmareg_listener *listener,
		    const struct rdmareg_endpoint_attr *attr, int timeout_ms,
		    struct rdmareg_error *err);

/**
 * rdmareg_conn_connect() - connect to a listener
 * @domain: the domain, whose keys the peer can then use
 * @dst: the peer's IP address and port
 * @attr: options, or NULL
 * @timeout_ms: for the whole of it
 * @err: gets the cause of a failure
 *
 * Context: Process context, but not an rdma_cm handler for an address event, nor
 * under a lock that one takes: the call needs the worker that runs those.
 * Return: A conn, which keeps @domain alive. -ECONNREFUSED; -ENETUNREACH;
 * -EHOSTUNREACH; -ETIMEDOUT; -EXDEV if only another device has a route;
 * -ENOBUFS if the neighbour table is full; -EINVAL; -ENOMEM; or the driver's
 * error.
 */
struct rdmareg_conn *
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
 * After a success each has exactly one completion, also if the conn fails.
 * Consecutive reads and writes, up to 1 MiB in all, complete together. One that
 * is flushed (ECANCELED) may still have taken effect. A write, message or atomic
 * does not start until every earlier read and atomic has its answer.
 *
 * Context: Process context. It does not wait for the peer.
 * Return: 0. -EAGAIN at the in-flight cap; -ENOTCONN; -EKEYREVOKED, -EKEYEXPIRED,
 * -ERANGE or -EXDEV for a region; -EMSGSIZE; -EOPNOTSUPP; or -EINVAL.
 */
int rdmareg_conn_submit(struct rdmareg_conn *conn, const struct rdmareg_op *ops,
			unsigned int count, struct rdmareg_error *err);

/**
 * rdmareg_conn_reap() - take completions, in the order of submission
 * @conn: the conn
 * @completions: filled in
 * @min: how many to wait for
 * @max: how many there is room for
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: How many were taken, which is under @min only if the wait was cut
 * short. If it was and there are none: -ETIMEDOUT, -EINTR, -ENODEV or
 * -ENOTCONN. -EINVAL if @min exceeds @max or the depth.
 */
int rdmareg_conn_reap(struct rdmareg_conn *conn,
		      struct rdmareg_completion *completions, unsigned int min,
		      unsigned int max, int timeout_ms,
		      struct rdmareg_error *err);

/**
 * rdmareg_conn_receive() - take the next message
 * @conn: the conn
 * @buf: gets the message
 * @size: the size of @buf
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: The message's length. -ENOBUFS if it is longer than @size, and it
 * stays; -ENOMSG if it has immediate data, and it stays for
 * rdmareg_conn_receive_immediate(); -ETIMEDOUT; -ENOTCONN once the conn has
 * ended, every operation has completed, and no message is left.
 */
int rdmareg_conn_receive(struct rdmareg_conn *conn, void *buf, size_t size,
			 int timeout_ms, struct rdmareg_error *err);

/**
 * rdmareg_conn_receive_immediate() - take the next message and its immediate data
 * @conn: the conn
 * @buf: gets the message
 * @size: the size of @buf
 * @immediate: gets the immediate data; NULL discards it
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Only a verbs peer can send immediate data. Its write with immediate data
 * arrives as an empty message, after the bytes are in place.
 *
 * Context: Process context.
 * Return: As rdmareg_conn_receive(), but never -ENOMSG.
 */
int rdmareg_conn_receive_immediate(struct rdmareg_conn *conn, void *buf,
				   size_t size,
				   struct rdmareg_immediate *immediate,
				   int timeout_ms, struct rdmareg_error *err);

/**
 * rdmareg_conn_shutdown() - disconnect, and wake those who wait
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
 * rdmareg_conn_qp() - borrow a conn's QP, for &rdmareg_region_attr.qp alone
 * @conn: the conn
 *
 * Context: Any.
 * Return: The QP, valid until the conn is destroyed.
 */
struct ib_qp *rdmareg_conn_qp(const struct rdmareg_conn *conn);

/**
 * rdmareg_dgram_create() - make a datagram endpoint
 * @domain: the domain of the addresses that it sends through
 * @attr: options, or NULL
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: A dgram, which keeps @domain alive. -EOPNOTSUPP on iWARP; -EINVAL;
 * -EMSGSIZE; -ENOMEM; or the driver's error.
 */
struct rdmareg_dgram *
rdmareg_dgram_create(struct rdmareg_domain *domain,
		     const struct rdmareg_endpoint_attr *attr,
		     struct rdmareg_error *err);

/**
 * rdmareg_dgram_submit() - start sends in order, all or none
 * @dgram: the dgram
 * @ops: %RDMAREG_OP_SEND operations. Completion does not mean arrival
 * @count: how many
 * @err: gets the cause of a failure, and the index of the operation
 *
 * Context: Process context.
 * Return: As rdmareg_conn_submit(), or -ESTALE for a stale address.
 */
int rdmareg_dgram_submit(struct rdmareg_dgram *dgram,
			 const struct rdmareg_op *ops, unsigned int count,
			 struct rdmareg_error *err);

/**
 * rdmareg_dgram_reap() - take completions, in the order of submission
 * @dgram: the dgram
 * @completions: filled in
 * @min: how many to wait for
 * @max: how many there is room for
 * @timeout_ms: how long to wait
 * @err: gets the cause of a failure
 *
 * Context: Process context.
 * Return: As rdmareg_conn_reap().
 */
int rdmareg_dgram_reap(struct rdmareg_dgram *dgram,
		       struct rdmareg_completion *completions, unsigned int min,
		       unsigned int max, int timeout_ms,
		       struct rdmareg_error *err);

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
int rdmareg_dgram_receive(struct rdmareg_dgram *dgram, void *buf, size_t size,
			  struct rdmareg_sender *sender, int timeout_ms,
			  struct rdmareg_error *err);

/**
 * rdmareg_dgram_shutdown() - stop a dgram, and wake those who wait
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
