// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/module.h>
#include <linux/netdevice.h>

#include "testbed.h"

static char *interface = "";
module_param_named(netdev, interface, charp, 0444);
MODULE_PARM_DESC(netdev, "The interface whose GIDs an Ethernet port takes");

static void remove_adapter(struct work_struct *work)
{
	struct testbed *bed = container_of(work, struct testbed, removal);

	ib_unregister_device(&bed->adapter->ibdev);
	complete_all(&bed->removed);
}

static void queue_removal(struct testbed *bed)
{
	if (!bed->removing)
		queue_work(system_long_wq, &bed->removal);
	bed->removing = true;
}

static void check_and_free_adapter(void *arg)
{
	struct testbed *bed = arg;
	struct adapter *adapter = bed->adapter;
	char complaint[sizeof(adapter->complaint)];
	struct ktest *t = bed->t;
	int pds, mrs, others;

	queue_removal(bed);
	flush_work(&bed->removal);
	strscpy(complaint, adapter->complaint, sizeof(complaint));
	pds = atomic_read(&adapter->pds);
	mrs = atomic_read(&adapter->mrs);
	others = atomic_read(&adapter->qps) + atomic_read(&adapter->cqs) +
		 atomic_read(&adapter->ahs);
	adapter_free(adapter);

	ASSERT_TEXT(complaint, "");
	ASSERT_EQ(pds, 0);
	ASSERT_EQ(others, 0);
	ASSERT_EQ(mrs > 0, bed->leaks_mrs);
}

static int add_adapter(struct rdmareg_client *base, struct ib_device *device)
{
	struct test_client *client = container_of(base, typeof(*client),
						  client);

	return device == client->device ? 0 : -ENODEV;
}

struct testbed *testbed_new(struct ktest *t, const struct adapter_model *model)
{
	struct testbed *bed = ktest_alloc(t, sizeof(*bed));
	struct net_device *netdev;

	ktest_note(t, "%s", model->name);
	bed->t = t;
	INIT_WORK(&bed->removal, remove_adapter);
	init_completion(&bed->removed);
	netdev = ASSERT_PTR(dev_get_by_name(&init_net, interface));
	bed->adapter = adapter_add(model, netdev);
	dev_put(netdev);
	ASSERT_PTR(bed->adapter);
	ktest_defer(t, check_and_free_adapter, bed);

	bed->client = client_new(t);
	bed->client->client.add = add_adapter;
	bed->client->device = &bed->adapter->ibdev;
	client_register(t, bed->client);
	bed->domain = testbed_domain(bed);
	return bed;
}

void testbed_end(struct testbed *bed)
{
	if (bed->domain)
		ktest_undo(bed->t, bed->domain);
	ktest_undo(bed->t, bed->client);
	ktest_undo(bed->t, bed);
}

struct rdmareg_domain *testbed_domain(struct testbed *bed)
{
	return domain_of(bed->t, bed->client);
}

void testbed_begin_removal(struct testbed *bed)
{
	struct ktest *t = bed->t;

	queue_removal(bed);
	ASSERT(ktest_wait(&bed->client->removing, WAIT));
}

void testbed_finish_removal(struct testbed *bed)
{
	struct ktest *t = bed->t;

	ktest_undo(t, bed->domain);
	bed->domain = NULL;
	ASSERT(ktest_wait(&bed->removed, WAIT));
}

static void destroy_qp(void *arg)
{
	struct ib_qp *qp = arg;
	struct ib_cq *cq = qp->send_cq;

	ib_destroy_qp(qp);
	ib_free_cq(cq);
}

struct ib_qp *testbed_qp_polled(struct testbed *bed,
				enum ib_poll_context context)
{
	struct ib_qp_init_attr init = {
		.qp_type = IB_QPT_RC,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = 32,
	};
	struct ktest *t = bed->t;
	struct ib_qp *qp;

	init.send_cq = ASSERT_PTR(ib_alloc_cq(&bed->adapter->ibdev, NULL, 32, 0,
					      context));
	init.recv_cq = init.send_cq;
	qp = ASSERT_PTR(ib_create_qp(rdmareg_domain_pd(bed->domain), &init));
	adapter_connect(qp);
	return ktest_defer(t, destroy_qp, qp);
}

struct ib_qp *testbed_qp(struct testbed *bed)
{
	return testbed_qp_polled(bed, IB_POLL_WORKQUEUE);
}

static void destroy_pool(void *pool)
{
	rdmareg_pool_destroy(pool);
}

struct rdmareg_pool *testbed_try_pool(struct testbed *bed,
				      struct rdmareg_pool_attr attr,
				      struct rdmareg_error *err)
{
	struct rdmareg_pool *pool = rdmareg_pool_create(bed->domain, &attr,
							err);

	return IS_ERR(pool) ? pool : ktest_defer(bed->t, destroy_pool, pool);
}

struct rdmareg_pool *testbed_pool(struct testbed *bed,
				  struct rdmareg_pool_attr attr)
{
	struct ktest *t = bed->t;

	return ASSERT_PTR(testbed_try_pool(bed, attr, NULL));
}

struct rdmareg_span *testbed_span(struct testbed *bed, struct memory *mem,
				  const struct rdmareg_span_attr *attr)
{
	struct ktest *t = bed->t;

	return ktest_defer(t, drop_span,
			   ASSERT_PTR(rdmareg_span_create(bed->domain,
							  mem->pages,
							  mem->size >>
								  PAGE_SHIFT,
							  attr, NULL)));
}

struct rdmareg_region *testbed_window(struct testbed *bed,
				      struct rdmareg_region *parent, u64 offset,
				      u64 length)
{
	struct ktest *t = bed->t;

	return KEEP(region,
		    rdmareg_window_create(parent, offset, length, RW, NULL));
}

static void io_done(struct rdmareg_io *base, int error)
{
	struct test_io *io = container_of(base, struct test_io, io);

	io->error = error;
	complete(&io->done);
}

static void free_table(void *table)
{
	sg_free_table(table);
}

struct test_io *testbed_io(struct testbed *bed, struct memory *mem,
			   size_t offset, size_t length)
{
	int i, nents = DIV_ROUND_UP(offset_in_page(offset) + length, PAGE_SIZE);
	struct ktest *t = bed->t;
	struct test_io *io = ktest_alloc(t, sizeof(*io));
	struct scatterlist *sg;

	io->io.done = io_done;
	init_completion(&io->done);
	ASSERT(offset + length <= mem->size);
	ASSERT_EQ(sg_alloc_table(&io->table, nents, GFP_KERNEL), 0);
	ktest_defer(t, free_table, &io->table);
	for_each_sgtable_sg(&io->table, sg, i) {
		size_t part = min(length, PAGE_SIZE - offset_in_page(offset));

		sg_set_page(sg, mem->pages[offset >> PAGE_SHIFT], part,
			    offset_in_page(offset));
		offset += part;
		length -= part;
	}
	/* Virtual DMA has nothing to unmap. */
	ASSERT_EQ(ib_dma_map_sg(&bed->adapter->ibdev, io->table.sgl, nents,
				DMA_BIDIRECTIONAL),
		  nents);
	return io;
}

void testbed_post(struct testbed *bed, struct rdmareg_pool *pool,
		  struct test_io *io, struct ib_qp *qp)
{
	struct ktest *t = bed->t;

	io->nkeys = rdmareg_io_map(pool, &io->io, io->table.sgl,
				   io->table.nents, ACCESS_RW, 7, io->keys,
				   TEST_IO_KEYS);
	ASSERT_EQ(min(io->nkeys, 1), 1);
	ASSERT_EQ(rdmareg_io_post(&io->io, qp, NULL), 0);
}

int testbed_finish(struct testbed *bed, struct test_io *io, struct ib_qp *qp)
{
	struct ktest *t = bed->t;

	ASSERT_EQ(rdmareg_io_finish(&io->io, qp, NULL), -EINPROGRESS);
	ASSERT(ktest_wait(&io->done, WAIT));
	ASSERT_EQ(rdmareg_io_release(&io->io), 0);
	return io->error;
}

static enum ib_wc_status peer(struct testbed *bed, int right, u32 rkey,
			      u64 iova, void *buf, size_t length)
{
	return adapter_peer(rdmareg_domain_pd(bed->domain), right, rkey, iova,
			    buf, length);
}

void assert_key_reaches(struct testbed *bed, u32 rkey, u64 iova, u8 *bytes,
			size_t length)
{
	struct ktest *t = bed->t;
	u8 *buf = ktest_alloc(t, SZ_16K);
	size_t at, part;

	for (at = 0; at < length; at += part) {
		part = min_t(size_t, length - at, SZ_16K);
		ASSERT_EQ(peer(bed, IB_ACCESS_REMOTE_READ, rkey, iova + at, buf,
			       part),
			  IB_WC_SUCCESS);
		ASSERT_EQ(memcmp(buf, bytes + at, part), 0);
		fill_pattern(buf, part);
		ASSERT_EQ(peer(bed, IB_ACCESS_REMOTE_WRITE, rkey, iova + at,
			       buf, part),
			  IB_WC_SUCCESS);
		ASSERT_EQ(memcmp(buf, bytes + at, part), 0);
	}
	ktest_undo(t, buf);
}

void assert_key_refused(struct testbed *bed, u32 rkey, u64 iova, u8 *byte)
{
	u8 before = *byte, other = ~before;
	struct ktest *t = bed->t;

	ASSERT_EQ(peer(bed, IB_ACCESS_REMOTE_WRITE, rkey, iova, &other, 1),
		  IB_WC_REM_ACCESS_ERR);
	ASSERT_EQ(peer(bed, IB_ACCESS_REMOTE_READ, rkey, iova, &other, 1),
		  IB_WC_REM_ACCESS_ERR);
	ASSERT_EQ(*byte, before);
}

void assert_region_reaches(struct testbed *bed, struct rdmareg_region *region,
			   u8 *bytes)
{
	struct rdmareg_region_info info = region_info(region);

	assert_key_reaches(bed, info.rkey, info.iova, bytes, info.length);
	assert_key_refused(bed, info.rkey, info.iova - 1, bytes);
	assert_key_refused(bed, info.rkey, info.iova + info.length, bytes);
}

void assert_pool_works(struct testbed *bed, struct rdmareg_pool *pool,
		       struct ib_qp *qp, struct memory *mem, size_t offset,
		       size_t length)
{
	struct test_io *io = testbed_io(bed, mem, offset, length);
	u8 *bytes = mem->bytes + offset;
	struct ktest *t = bed->t;
	struct rdmareg_key *key;
	size_t covered = 0;

	testbed_post(bed, pool, io, qp);
	for (key = io->keys; key < io->keys + io->nkeys; key++) {
		ASSERT(covered + key->length <= length);
		assert_key_reaches(bed, key->rkey, key->iova, bytes + covered,
				   key->length);
		covered += key->length;
	}
	ASSERT_EQ(covered, length);
	ASSERT_EQ(testbed_finish(bed, io, qp), 0);
	for (key = io->keys; key < io->keys + io->nkeys; key++)
		assert_key_refused(bed, key->rkey, key->iova, bytes);
}

static void release_io(void *io)
{
	WARN_ON(rdmareg_io_release(io));
}

void assert_span_serves(struct testbed *bed, struct rdmareg_pool *pool,
			struct memory *mem, size_t offset, size_t length)
{
	struct test_io *io = testbed_io(bed, mem, offset, length);
	size_t end = min_t(size_t, length, 3 * PAGE_SIZE);
	struct rdmareg_key *key = io->keys;
	struct ktest *t = bed->t;

	ASSERT_EQ(rdmareg_io_find(pool, &io->io, io->table.sgl, io->table.nents,
				  ACCESS_RW, key),
		  0);
	ktest_defer(t, release_io, &io->io);
	ASSERT_EQ(key->length, length);
	/* An I/O may have many megabytes, so only its two ends are moved. */
	assert_key_reaches(bed, key->rkey, key->iova, mem->bytes + offset, end);
	assert_key_reaches(bed, key->rkey, key->iova + length - end,
			   mem->bytes + offset + length - end, end);
	ktest_undo(t, &io->io);
}

struct rdmareg_region_info region_info(struct rdmareg_region *region)
{
	struct rdmareg_region_info info;

	rdmareg_region_query(region, &info);
	return info;
}

struct rdmareg_device_info device_info(struct testbed *bed)
{
	struct rdmareg_device_info info;

	rdmareg_device_query(&bed->adapter->ibdev, &info);
	return info;
}
