// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Runs cases through debugfs. Opening MODULE/cases/SUITE.NAME starts one.
 * Each read then gives "do ACTION", to be answered by writing an exit status,
 * or the verdict: "ok", "skip REASON" or "not ok TEXT". MODULE/unrun lists
 * the cases that were never started.
 */
#include <linux/debugfs.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/utsname.h>

#include "compat.h"
#include "ktest.h"

struct ktest {
	struct ktest_case *test;
	struct mm_struct *mm;
	struct list_head deferred; /* only the case's thread uses it */
	char note[96];
	const char *skipped;
	char verdict[512];
	struct completion exited;

	wait_queue_head_t news; /* woken when one of the next two is set */
	const char *action;
	bool ended;

	struct completion action_done;
	int action_status;
};

struct ktest_deferred {
	struct list_head node;
	void (*fn)(void *arg);
	void *arg;
};

struct ktest_job {
	long (*fn)(void *arg);
	void *arg;
	long result;
	struct completion done;
};

KTEST_ENTRY(table_start);
static struct ktest_case **table_first, **table_end;
static struct dentry *root;
/* Cases share the device, so only one runs at a time. */
static atomic_t busy;

static void run_deferred(struct ktest_deferred *deferred)
{
	struct ktest_deferred call = *deferred;

	/* The function does not return if it fails an assertion. */
	list_del(&deferred->node);
	kfree(deferred);
	call.fn(call.arg);
}

static void end_case(struct ktest *t)
{
	while (!list_empty(&t->deferred))
		run_deferred(list_first_entry(&t->deferred,
					      struct ktest_deferred, node));
	if (!t->verdict[0] && t->skipped)
		snprintf(t->verdict, sizeof(t->verdict), "skip %s", t->skipped);
	if (!t->verdict[0])
		strscpy(t->verdict, "ok", sizeof(t->verdict));
	kthread_unuse_mm(t->mm);
	mmput(t->mm);
	/* Pairs with the acquire in the reader of the verdict. */
	smp_store_release(&t->ended, true);
	wake_up(&t->news);
}

void ktest_assert(struct ktest *t, bool ok, const char *where, const char *fmt,
		  ...)
{
	va_list args;
	struct va_format text = { fmt, &args };

	if (ok)
		return;
	va_start(args, fmt);
	if (!t->verdict[0])
		snprintf(t->verdict, sizeof(t->verdict), "not ok %s: %pV%s%s",
			 where, &text, t->note[0] ? "; at " : "", t->note);
	va_end(args);
	end_case(t);
	kthread_complete_and_exit(&t->exited, 0);
}

void ktest_skip(struct ktest *t, const char *reason)
{
	/* objtool warns of a function that never returns, unless it is on its list. */
	if (!reason)
		return;
	t->skipped = reason;
	end_case(t);
	kthread_complete_and_exit(&t->exited, 0);
}

bool ktest_on_linux_5_10(void)
{
	return str_has_prefix(init_utsname()->release, "5.10.");
}

void ktest_assert_eq(struct ktest *t, const char *where, const char *text,
		     s64 got, s64 want)
{
	ktest_assert(t, got == want, where,
		     "%s is %lld (%#llx), not %lld (%#llx)", text, got, got,
		     want, want);
}

void ktest_assert_bytes(struct ktest *t, const char *where, const char *text,
			const void *got, const void *want, size_t length)
{
	const u8 *a = got, *b = want;
	size_t i;

	for (i = 0; i < length; i++)
		if (a[i] != b[i])
			ktest_assert(t, false, where,
				     "byte %zu of %s is %#x, not %#x", i, text,
				     a[i], b[i]);
}

void ktest_assert_text(struct ktest *t, const char *where, const char *got,
		       const char *want)
{
	ktest_assert(t, !strcmp(got, want), where, "\"%s\" is not \"%s\"", got,
		     want);
}

void *ktest_assert_ptr(struct ktest *t, const char *where, const char *text,
		       void *ptr)
{
	ktest_assert(t, ptr, where, "%s is NULL", text);
	ktest_assert(t, !IS_ERR(ptr), where, "%s is %pe", text, ptr);
	return ptr;
}

void ktest_note(struct ktest *t, const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(t->note, sizeof(t->note), fmt, args);
	va_end(args);
}

void *ktest_defer(struct ktest *t, void (*fn)(void *arg), void *arg)
{
	struct ktest_deferred *deferred;

	deferred = kmalloc(sizeof(*deferred), GFP_KERNEL | __GFP_NOFAIL);
	deferred->fn = fn;
	deferred->arg = arg;
	list_add(&deferred->node, &t->deferred);
	return arg;
}

static struct ktest_deferred *find_deferred(struct ktest *t, void *arg)
{
	struct ktest_deferred *deferred;

	list_for_each_entry(deferred, &t->deferred, node)
		if (deferred->arg == arg)
			return deferred;
	return NULL;
}

void ktest_undo(struct ktest *t, void *arg)
{
	run_deferred(ASSERT_PTR(find_deferred(t, arg)));
}

void ktest_forget(struct ktest *t, void *arg)
{
	struct ktest_deferred *deferred = ASSERT_PTR(find_deferred(t, arg));

	list_del(&deferred->node);
	kfree(deferred);
}

static void free_memory(void *memory)
{
	kfree(memory);
}

void *ktest_alloc(struct ktest *t, size_t size)
{
	return ktest_defer(t, free_memory,
			   ASSERT_PTR(kzalloc(size, GFP_KERNEL)));
}

static int job_thread(void *arg)
{
	struct ktest_job *job = arg;

	job->result = job->fn(job->arg);
	kthread_complete_and_exit(&job->done, 0);
}

static void join_job(void *arg)
{
	struct ktest_job *job = arg;

	wait_for_completion(&job->done);
}

struct ktest_job *ktest_job_start(struct ktest *t, long (*fn)(void *arg),
				  void *arg)
{
	struct ktest_job *job = ktest_alloc(t, sizeof(*job));

	job->fn = fn;
	job->arg = arg;
	init_completion(&job->done);
	ASSERT_PTR(kthread_run(job_thread, job, "ktest-job"));
	return ktest_defer(t, join_job, job);
}

/* As ktest_wait(), but does not consume the completion. */
static bool peek(struct completion *done, unsigned int ms)
{
	if (!ktest_wait(done, ms))
		return false;
	complete(done);
	return true;
}

bool ktest_job_ends(struct ktest_job *job, unsigned int ms)
{
	return peek(&job->done, ms);
}

long ktest_job_result(struct ktest *t, struct ktest_job *job)
{
	ASSERT(ktest_job_ends(job, KTEST_PATIENCE_MS));
	return job->result;
}

void ktest_action_start(struct ktest *t, const char *action)
{
	reinit_completion(&t->action_done);
	xchg(&t->action, action);
	wake_up(&t->news);
}

bool ktest_action_ends(struct ktest *t, unsigned int ms)
{
	return peek(&t->action_done, ms);
}

void ktest_action_finish(struct ktest *t)
{
	ASSERT(ktest_action_ends(t, 2 * KTEST_PATIENCE_MS));
	ASSERT_EQ(t->action_status, 0);
}

void ktest_action(struct ktest *t, const char *action)
{
	ktest_action_start(t, action);
	ktest_action_finish(t);
}

static int case_thread(void *arg)
{
	struct ktest *t = arg;

	kthread_use_mm(t->mm);
	t->test->ran = true;
	t->test->fn(t);
	end_case(t);
	kthread_complete_and_exit(&t->exited, 0);
}

static int case_open(struct inode *inode, struct file *file)
{
	struct task_struct *thread;
	struct ktest *t;

	t = kzalloc(sizeof(*t), GFP_KERNEL);
	if (!t)
		return -ENOMEM;
	if (atomic_xchg(&busy, 1)) {
		kfree(t);
		return -EBUSY;
	}
	t->test = inode->i_private;
	t->mm = get_task_mm(current);
	INIT_LIST_HEAD(&t->deferred);
	init_completion(&t->exited);
	init_completion(&t->action_done);
	init_waitqueue_head(&t->news);

	thread = kthread_run(case_thread, t, "ktest");
	if (IS_ERR(thread)) {
		mmput(t->mm);
		kfree(t);
		atomic_set(&busy, 0);
		return PTR_ERR(thread);
	}
	file->private_data = t;
	return stream_open(inode, file);
}

static bool has_news(struct ktest *t)
{
	/* Pairs with end_case(). */
	return READ_ONCE(t->action) || smp_load_acquire(&t->ended);
}

static ssize_t case_read(struct file *file, char __user *buf, size_t size,
			 loff_t *unused)
{
	struct ktest *t = file->private_data;
	const char *action, *text = t->verdict;
	char request[64];
	loff_t start = 0;

	if (wait_event_interruptible(t->news, has_news(t)))
		return -ERESTARTSYS;
	action = xchg(&t->action, NULL);
	if (action) {
		snprintf(request, sizeof(request), "do %s", action);
		text = request;
	}
	return simple_read_from_buffer(buf, size, &start, text, strlen(text));
}

static ssize_t case_write(struct file *file, const char __user *buf,
			  size_t size, loff_t *unused)
{
	struct ktest *t = file->private_data;
	int ret;

	ret = kstrtoint_from_user(buf, size, 10, &t->action_status);
	if (ret)
		return ret;
	complete(&t->action_done);
	return size;
}

static int case_release(struct inode *inode, struct file *file)
{
	struct ktest *t = file->private_data;

	wait_for_completion(&t->exited);
	kfree(t);
	atomic_set(&busy, 0);
	return 0;
}

static const struct file_operations case_fops = {
	.owner = THIS_MODULE,
	.open = case_open,
	.read = case_read,
	.write = case_write,
	.release = case_release,
};

static int unrun_show(struct seq_file *seq, void *unused)
{
	struct ktest_case **entry;

	for (entry = table_first; entry < table_end; entry++)
		if (!(*entry)->ran)
			seq_printf(seq, "%s.%s\n", (*entry)->suite,
				   (*entry)->name);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(unrun);

void ktest_publish(struct ktest_case **end)
{
	struct ktest_case **entry = &table_start;
	struct dentry *cases;
	char name[128];

	/* The compiler cannot know that the linker makes this an array. */
	OPTIMIZER_HIDE_VAR(entry);
	table_first = entry + 1;
	table_end = end;

	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_file("unrun", 0400, root, NULL, &unrun_fops);
	cases = debugfs_create_dir("cases", root);
	for (entry = table_first; entry < table_end; entry++) {
		snprintf(name, sizeof(name), "%s.%s", (*entry)->suite,
			 (*entry)->name);
		debugfs_create_file(name, 0600, cases, *entry, &case_fops);
	}
}

void ktest_unpublish(void)
{
	debugfs_remove(root);
}
