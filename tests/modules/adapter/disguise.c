// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
#include <linux/sched.h>

#include "../../../kernel/base/domain.h"
#include "../../../kernel/compat/rdma.h"
#include "disguise.h"

/* Above every index that rxe gives out. */
#define FIRST_KEY 0xff000000

static struct {
	typeof_member(struct ib_device, ops) real;
	struct ib_device *device;
	int real_issued;
	struct rdmareg_device *dev;

	bool reuses_keys;
	u32 next_key;
	u32 freed_keys[64];
	unsigned int nfreed;

	bool holds_read;
	struct ib_qp *held_qp;
	struct ib_rdma_wr held_wr;
	struct ib_sge held_sge;

	atomic_t commands;
	const char *outside_noio;
} state;

static DEFINE_SPINLOCK(keys_lock);

static void note_command(const char *verb)
{
	atomic_inc(&state.commands);
	if (!(current->flags & PF_MEMALLOC_NOIO))
		cmpxchg(&state.outside_noio, NULL, verb);
}

unsigned int disguise_take_commands(const char **outside_noio)
{
	*outside_noio = xchg(&state.outside_noio, NULL);
	return atomic_xchg(&state.commands, 0);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length,
				 u64 iova, int access,
#if RDMAREG_HAS_REG_MR_DMAH
				 struct ib_dmah *dmah,
#endif
				 struct ib_udata *udata)
{
	struct ib_mr *mr;

	mr = state.real.reg_user_mr(pd, start, length, iova, access,
#if RDMAREG_HAS_REG_MR_DMAH
				    dmah,
#endif
				    udata);
	if (IS_ERR(mr) || !state.reuses_keys)
		return mr;
	spin_lock(&keys_lock);
	mr->lkey = state.nfreed ? state.freed_keys[--state.nfreed] :
				  (state.next_key += 0x101);
	mr->rkey = mr->lkey;
	spin_unlock(&keys_lock);
	return mr;
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	spin_lock(&keys_lock);
	if (mr->lkey >= FIRST_KEY &&
	    state.nfreed < ARRAY_SIZE(state.freed_keys))
		state.freed_keys[state.nfreed++] = mr->lkey;
	spin_unlock(&keys_lock);
	return state.real.dereg_mr(mr, udata);
}

static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
		     struct ib_udata *udata)
{
	note_command(__func__);
	if ((mask & IB_QP_MAX_DEST_RD_ATOMIC) &&
	    attr->max_dest_rd_atomic > qp->device->attrs.max_qp_init_rd_atom)
		return -EINVAL;
	return state.real.modify_qp(qp, attr, mask, udata);
}

static int destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	note_command(__func__);
	return state.real.destroy_qp(qp, udata);
}

static int destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	note_command(__func__);
	return state.real.destroy_cq(cq, udata);
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad)
{
	if (!state.holds_read || !wr || wr->opcode != IB_WR_RDMA_READ ||
	    wr->next)
		return state.real.post_send(qp, wr, bad);
	state.holds_read = false;
	state.held_qp = qp;
	state.held_wr = *rdma_wr(wr);
	state.held_sge = *wr->sg_list;
	state.held_wr.wr.sg_list = &state.held_sge;
	return 0;
}

static void set_verbs(bool disguised)
{
#define SET(op) WRITE_ONCE(state.device->ops.op, disguised ? op : state.real.op)
	SET(reg_user_mr);
	SET(dereg_mr);
	SET(modify_qp);
	SET(destroy_qp);
	SET(destroy_cq);
	SET(post_send);
#undef SET
}

static void end_disguise(void *unused)
{
	set_verbs(false);
	state.device->attrs.max_qp_init_rd_atom = state.real_issued;
	/* ib_cm may still be posting a MAD, which it does under a spinlock. */
	synchronize_rcu();
}

void disguise_begin(struct ktest *t, struct ib_device *device)
{
	ASSERT_EQ(device->ops.driver_id, RDMA_DRIVER_RXE);
	memset(&state, 0, sizeof(state));
	state.device = device;
	state.real = device->ops;
	state.real_issued = device->attrs.max_qp_init_rd_atom;
	state.next_key = FIRST_KEY;
	set_verbs(true);
	ktest_defer(t, end_disguise, NULL);
}

static void be_rxe_again(void *unused)
{
	state.reuses_keys = false;
	WRITE_ONCE(state.dev->quirks, rdmareg_quirks_lookup(state.device));
}

void *disguise_as_mlx5(struct ktest *t, struct rdmareg_domain *domain)
{
	static const struct ib_device mlx5 = { .ops.driver_id =
						       RDMA_DRIVER_MLX5 };

	state.reuses_keys = true;
	state.dev = &domain->binding->hold->dev;
	WRITE_ONCE(state.dev->quirks, rdmareg_quirks_lookup(&mlx5));
	return ktest_defer(t, be_rxe_again, &state);
}

void disguise_limit_reads(int issued)
{
	state.device->attrs.max_qp_init_rd_atom = issued;
}

static void release_read(void *unused)
{
	const struct ib_send_wr *bad;

	state.holds_read = false;
	if (state.held_qp)
		state.real.post_send(state.held_qp, &state.held_wr.wr, &bad);
}

void disguise_hold_read(struct ktest *t)
{
	state.holds_read = true;
	ktest_defer(t, release_read, NULL);
}
