// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Stands between ib_core and one device's driver for as long as it is loaded,
 * to refuse calls and to count objects. It does not use rdmareg.
 *
 * Allocations fail through the kernel's own fault injection, which
 * tests/stress/lib/injection.sh sets up.
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/uaccess.h>

#include "../../../kernel/compat/rdma.h"
#include "flaky.h"

#define USUAL_VERBS (FLAKY_DEREG_MR - 1)
#define STALL_MS 300

static char *device_name = "";
module_param_named(device, device_name, charp, 0444);
MODULE_PARM_DESC(device, "The device whose driver is to fail");

static typeof_member(struct ib_device, ops) real;
static atomic_t pds, mrs, cqs, qps, ahs, private_qps;
static atomic_t injected; /* since loading */
static struct dentry *root;
static bool unloading;

static DEFINE_SPINLOCK(lock); /* guards the rest; interrupt-safe */
static struct flaky_plan plan;
static struct task_struct *victim; /* NULL while there is no plan */
static struct task_struct *remover; /* while it has no memory */
static unsigned int calls, faults;
static u32 last_key;
static struct ib_mr *stranded[8];

/* Work requests that the device has taken and not yet looked at. */
static struct {
	struct ib_qp *qp;
	const struct ib_send_wr *first, *end;
} stalled;

/* How a task's allocations fail: the nth, and if it is starved all after it. */
struct diet {
	unsigned int nth;
	bool starved;
};

/* Gives what is left of the old one. */
static struct diet set_diet(struct task_struct *task, struct diet new)
{
	struct diet old = {};

#ifdef CONFIG_FAULT_INJECTION
	old.nth = xchg(&task->fail_nth, new.nth);
	old.starved = xchg(&task->make_it_fail, new.starved);
#endif
	return old;
}

static bool fails_allocations(void)
{
	return plan.mode == FLAKY_ONE_ALLOCATION ||
	       plan.mode == FLAKY_NO_MEMORY;
}

void flaky_arm(const struct flaky_plan *new)
{
	guard(spinlock_irqsave)(&lock);

	plan = *new;
	plan.verbs = plan.verbs ?: USUAL_VERBS;
	plan.error = plan.error ?: -EIO;
	victim = current;
	calls = 0;
	faults = 0;
	if (fails_allocations())
		set_diet(current,
			 (struct diet){ plan.nth,
					plan.mode == FLAKY_NO_MEMORY });
}
EXPORT_SYMBOL_GPL(flaky_arm);

unsigned int flaky_disarm(void)
{
	guard(spinlock_irqsave)(&lock);

	if (!victim)
		return 0;
	if (IS_ENABLED(CONFIG_FAULT_INJECTION) && fails_allocations())
		faults = !set_diet(current, (struct diet){}).nth && plan.nth;
	victim = NULL;
	atomic_add(faults, &injected);
	return faults;
}
EXPORT_SYMBOL_GPL(flaky_disarm);

unsigned int flaky_faults(void)
{
	return READ_ONCE(faults);
}
EXPORT_SYMBOL_GPL(flaky_faults);

struct flaky_census flaky_census(void)
{
	return (struct flaky_census){
		.pds = atomic_read(&pds),
		.mrs = atomic_read(&mrs),
		.cqs = atomic_read(&cqs),
		.qps = atomic_read(&qps),
		.ahs = atomic_read(&ahs),
		.private_qps = atomic_read(&private_qps),
	};
}
EXPORT_SYMBOL_GPL(flaky_census);

bool flaky_is_stalled(void)
{
	return READ_ONCE(stalled.qp);
}
EXPORT_SYMBOL_GPL(flaky_is_stalled);

u32 flaky_last_key(void)
{
	return READ_ONCE(last_key);
}
EXPORT_SYMBOL_GPL(flaky_last_key);

unsigned int flaky_mop_up(void)
{
	unsigned int i, count = 0;

	for (i = 0; i < ARRAY_SIZE(stranded); i++) {
		struct ib_mr *mr = READ_ONCE(stranded[i]);

		count += mr && !ib_dereg_mr(mr);
	}
	return count;
}
EXPORT_SYMBOL_GPL(flaky_mop_up);

static bool is_target(enum flaky_verb verb, struct ib_pd *pd)
{
	lockdep_assert_held(&lock);
	if (!victim || !(plan.verbs & verb) ||
	    (plan.mode != FLAKY_ONE_VERB && plan.mode != FLAKY_NO_VERBS))
		return false;
	return (in_task() && current == victim) || (pd && pd == plan.pd);
}

static int planned_error(enum flaky_verb verb, struct ib_pd *pd)
{
	guard(spinlock_irqsave)(&lock);

	if (!is_target(verb, pd) || ++calls < plan.nth ||
	    (calls > plan.nth && plan.mode == FLAKY_ONE_VERB))
		return 0;
	faults++;
	return plan.error;
}

/* Gives the error that this call is to fail with, or 0. */
static int refusal(enum flaky_verb verb, struct ib_pd *pd)
{
	int error = planned_error(verb, pd);

	if (!error || !plan.interlude)
		return error;
	plan.interlude(plan.context);
	return 0;
}

/* Passes on the driver's @ret. The owner of a PD or CQ is a module's name. */
static int count(atomic_t *census, const char *owner, int change, int ret)
{
	if (!ret && owner && strstarts(owner, "rdmareg"))
		atomic_add(change, census);
	return ret;
}

static struct ib_mr *count_mr(struct ib_pd *pd, struct ib_mr *mr)
{
	count(&mrs, pd->res.kern_name, 1, IS_ERR(mr));
	return mr;
}

/*
 * rxe makes its queues with vmalloc(), which logs a stack trace when it fails.
 * And a QP that it could not make ready for want of memory is never flushed,
 * which costs a drain 30 seconds. So those verbs fail only as a whole.
 */
#define with_memory(call)                                                \
	({                                                               \
		struct diet diet__ = set_diet(current, (struct diet){}); \
		int ret__ = (call);                                      \
		set_diet(current, diet__);                               \
		ret__;                                                   \
	})

static int flaky_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	int ret = refusal(FLAKY_ALLOC_PD, NULL);

	return count(&pds, pd->res.kern_name, 1,
		     ret ?: real.alloc_pd(pd, udata));
}

static int flaky_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	int ret = count(&pds, pd->res.kern_name, -1,
			real.dealloc_pd(pd, udata));

	guard(spinlock_irqsave)(&lock);
	if (remover && !atomic_read(&pds)) {
		set_diet(remover, (struct diet){});
		remover = NULL;
	}
	return ret;
}

static struct ib_mr *flaky_get_dma_mr(struct ib_pd *pd, int access)
{
	int ret = refusal(FLAKY_GET_DMA_MR, pd);

	return ret ? ERR_PTR(ret) : count_mr(pd, real.get_dma_mr(pd, access));
}

static struct ib_mr *flaky_alloc_mr(struct ib_pd *pd, enum ib_mr_type type,
				    u32 pages)
{
	int ret = refusal(FLAKY_ALLOC_MR, pd);
	struct ib_mr *mr;

	if (ret)
		return ERR_PTR(ret);
	mr = real.alloc_mr(pd, type, pages);
	if (!IS_ERR(mr))
		WRITE_ONCE(last_key, mr->rkey);
	return count_mr(pd, mr);
}

static struct ib_mr *flaky_reg_user_mr(struct ib_pd *pd, u64 start, u64 length,
				       u64 iova, int access,
#if RDMAREG_HAS_REG_MR_DMAH
				       struct ib_dmah *dmah,
#endif
				       struct ib_udata *udata)
{
	int ret = refusal(FLAKY_REG_USER_MR, pd);
	struct ib_mr *mr;

	if (ret)
		return ERR_PTR(ret);
#if RDMAREG_HAS_REG_MR_DMAH
	mr = real.reg_user_mr(pd, start, length, iova, access, dmah, udata);
#else
	mr = real.reg_user_mr(pd, start, length, iova, access, udata);
#endif
	return count_mr(pd, mr);
}

static int flaky_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents,
			   unsigned int *offset)
{
	int ret = refusal(FLAKY_MAP_MR_SG, mr->pd);

	if (ret < 0)
		return ret;
	return real.map_mr_sg(mr, sg, nents - (ret == FLAKY_SHORT), offset);
}

static void replace_stranded(struct ib_mr *old, struct ib_mr *new)
{
	unsigned int i;

	guard(spinlock_irqsave)(&lock);
	for (i = 0; i < ARRAY_SIZE(stranded); i++) {
		if (stranded[i] == old) {
			stranded[i] = new;
			break;
		}
	}
}

static int flaky_dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	const char *owner = mr->pd->res.kern_name;
	int ret = 0;

	replace_stranded(mr, NULL);
	/* ib_core warns if a PD's own MR will not go. */
	if (mr->type != IB_MR_TYPE_DMA)
		ret = refusal(FLAKY_DEREG_MR, mr->pd);
	if (ret)
		replace_stranded(NULL, mr);
	return count(&mrs, owner, -1, ret ?: real.dereg_mr(mr, udata));
}

static int flaky_create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *attr,
			   struct uverbs_attr_bundle *attrs)
{
	int ret = refusal(FLAKY_CREATE_CQ, NULL);

	return count(&cqs, cq->res.kern_name, 1,
		     ret ?: with_memory(real.create_cq(cq, attr, attrs)));
}

static int flaky_destroy_cq(struct ib_cq *cq, struct ib_udata *udata)
{
	return count(&cqs, cq->res.kern_name, -1, real.destroy_cq(cq, udata));
}

/* Posts the requests from @first up to @end. */
static int post_part(struct ib_qp *qp, const struct ib_send_wr *first,
		     const struct ib_send_wr *end,
		     const struct ib_send_wr **bad)
{
	struct ib_send_wr *last = (struct ib_send_wr *)first;
	int ret;

	if (!end)
		return real.post_send(qp, first, bad);
	while (last->next != end)
		last = last->next;
	last->next = NULL;
	ret = real.post_send(qp, first, bad);
	last->next = (struct ib_send_wr *)end;
	return ret;
}

static void end_stall(struct work_struct *work)
{
	struct ib_qp *qp = xchg(&stalled.qp, NULL);
	const struct ib_send_wr *bad;

	WARN_ON(post_part(qp, stalled.first, stalled.end, &bad));
}

static DECLARE_DELAYED_WORK(stall_work, end_stall);

static bool stall(struct ib_qp *qp, const struct ib_send_wr *first,
		  const struct ib_send_wr *end)
{
	guard(spinlock_irqsave)(&lock);

	if (!plan.stall || !is_target(FLAKY_POST_SEND, qp->pd))
		return false;
	plan.stall = false;
	stalled = (typeof(stalled)){ qp, first, end };
	faults += !end;
	return true;
}

static int flaky_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
			   const struct ib_send_wr **bad)
{
	const struct ib_send_wr *end;
	int error = 0, ret = 0;

	/* A drain's marker, whose poster can sleep, must not overtake what is stalled. */
	if (qp == READ_ONCE(stalled.qp) && wr->opcode == IB_WR_RDMA_WRITE &&
	    !wr->num_sge)
		flush_delayed_work(&stall_work);

	for (end = wr; end; end = end->next) {
		error = refusal(FLAKY_POST_SEND, qp->pd);
		if (error)
			break;
	}
	if (end != wr && !stall(qp, wr, end))
		ret = post_part(qp, wr, end, bad);
	else if (!end && plan.blames_none)
		ret = plan.error;
	if (!ret && error)
		*bad = end;
	if (error && plan.before_refusal)
		plan.before_refusal(plan.context);
	return ret ?: error;
}

static int flaky_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad)
{
	int ret = refusal(FLAKY_POST_RECV, qp->pd);

	if (ret)
		*bad = wr;
	return ret ?: real.post_recv(qp, wr, bad);
}

static int count_qp(struct ib_qp *qp, int change, int ret)
{
	if (!qp->qp_context)
		count(&private_qps, qp->pd->res.kern_name, change, ret);
	return count(&qps, qp->pd->res.kern_name, change, ret);
}

static int flaky_create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr,
			   struct ib_udata *udata)
{
	int ret = refusal(FLAKY_CREATE_QP, qp->pd);

	return count_qp(qp, 1,
			ret ?: with_memory(real.create_qp(qp, attr, udata)));
}

static int flaky_modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask,
			   struct ib_udata *udata)
{
	bool flush = (mask & IB_QP_STATE) && attr->qp_state == IB_QPS_ERR;
	int ret = refusal(flush ? FLAKY_FLUSH_QP : FLAKY_MODIFY_QP, qp->pd);

	if (!ret)
		ret = with_memory(real.modify_qp(qp, attr, mask, udata));
	if (!ret && flush && qp == READ_ONCE(stalled.qp))
		schedule_delayed_work(&stall_work, msecs_to_jiffies(STALL_MS));
	return ret;
}

static int flaky_destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	flush_delayed_work(&stall_work);
	return count_qp(qp, -1, real.destroy_qp(qp, udata));
}

static int flaky_create_ah(struct ib_ah *ah, struct rdma_ah_init_attr *attr,
			   struct ib_udata *udata)
{
	int ret = refusal(FLAKY_CREATE_AH, ah->pd);

	return count(&ahs, ah->pd->res.kern_name, 1,
		     ret ?: real.create_ah(ah, attr, udata));
}

static int flaky_destroy_ah(struct ib_ah *ah, u32 flags)
{
	return count(&ahs, ah->pd->res.kern_name, -1,
		     real.destroy_ah(ah, flags));
}

static int flaky_query_port(struct ib_device *device, u32 port,
			    struct ib_port_attr *attr)
{
	int ret = refusal(FLAKY_QUERY_PORT, NULL);

	return ret ?: real.query_port(device, port, attr);
}

static void set_ops(struct ib_device *device, bool flaky)
{
#define SET(op) WRITE_ONCE(device->ops.op, flaky ? flaky_##op : real.op)
	SET(alloc_pd);
	SET(dealloc_pd);
	SET(get_dma_mr);
	SET(alloc_mr);
	SET(reg_user_mr);
	SET(map_mr_sg);
	SET(dereg_mr);
	SET(create_cq);
	SET(destroy_cq);
	SET(create_qp);
	SET(modify_qp);
	SET(destroy_qp);
	SET(post_send);
	SET(post_recv);
	SET(create_ah);
	SET(destroy_ah);
	SET(query_port);
#undef SET
}

static int add_device(struct ib_device *device)
{
	if (strcmp(dev_name(&device->dev), device_name))
		return -ENODEV;
	real = device->ops;
	set_ops(device, true);
	return 0;
}

/* A device that goes keeps our ops, so that we count what is freed after us. */
static void remove_device(struct ib_device *device, void *unused)
{
	guard(spinlock_irqsave)(&lock);

	if (unloading) {
		set_ops(device, false);
	} else if (victim && plan.mode == FLAKY_REMOVAL && atomic_read(&pds)) {
		remover = current;
		set_diet(remover, (struct diet){ .starved = true });
		faults++;
	}
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
};

static long control_ioctl(struct file *file, unsigned int nr, unsigned long arg)
{
	struct flaky_census census = flaky_census();

	switch (nr) {
	case FLAKY_IOC_ARM(FLAKY_ONE_ALLOCATION)... FLAKY_IOC_ARM(FLAKY_REMOVAL):
		flaky_arm(&(struct flaky_plan){ nr - FLAKY_IOC_ARM(0), arg });
		return 0;
	case FLAKY_IOC_DISARM:
		return flaky_disarm();
	case FLAKY_IOC_CENSUS:
		if (copy_to_user((void __user *)arg, &census, sizeof(census)))
			return -EFAULT;
		return 0;
	default:
		return -ENOTTY;
	}
}

static const struct file_operations control_fops = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = control_ioctl,
};

static int __init flaky_init(void)
{
	int ret = ib_register_client(&client);

	if (ret)
		return ret;
	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("control", 0600, root, NULL, &control_fops);
	debugfs_create_atomic_t("injected", 0400, root, &injected);
	return 0;
}
module_init(flaky_init);

/* The device must be idle: nothing waits for a verb that sleeps in here. */
static void __exit flaky_exit(void)
{
	debugfs_remove(root);
	unloading = true;
	ib_unregister_client(&client);
	flush_delayed_work(&stall_work);
	synchronize_rcu_tasks();
}
module_exit(flaky_exit);

MODULE_DESCRIPTION("Fault injection for the tests of rdmareg");
MODULE_LICENSE("Dual BSD/GPL");
