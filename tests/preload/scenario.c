// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * scenario PLUGIN STEP...: loads a library as Open MPI and Python do, with RTLD_LOCAL,
 * and tells from its keys whether its cache hits. It links to neither library.
 * A PLUGIN of "deep:PATH" is loaded with RTLD_DEEPBIND, which goes around any wrapper.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <rdmareg.h>

#include "plugin.h"

#define SIZE 16384
/* More than the watches that the tests allow, and fewer than a cache's entries. */
#define MANY 100

struct buffer {
	char *bytes;
	int fd;
	uint64_t key;
};

static const struct plugin *library;
static void *cache;

static uint64_t key_of(const struct buffer *buffer)
{
	return library->key(cache, buffer->bytes, SIZE);
}

static struct buffer new_buffer(void)
{
	struct buffer buffer = { .fd = memfd_create("buffer", MFD_CLOEXEC) };

	CHECK(!ftruncate(buffer.fd, SIZE));
	/* The page after it keeps UCX from merging it with a neighbour. */
	buffer.bytes = mmap(NULL, 2 * SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			    buffer.fd, 0);
	CHECK(buffer.bytes != MAP_FAILED);
	memset(buffer.bytes, 1, SIZE);
	buffer.key = key_of(&buffer);
	return buffer;
}

static struct buffer cached_buffer(void)
{
	struct buffer buffer = new_buffer();

	CHECK(key_of(&buffer) == buffer.key);
	return buffer;
}

/* Neither library notices this by itself. */
static void replace_pages(struct buffer *buffer)
{
	CHECK(!ftruncate(buffer->fd, 0) && !ftruncate(buffer->fd, SIZE));
	memset(buffer->bytes, 2, SIZE);
}

static void expect_new_key(struct buffer *buffer)
{
	uint64_t old = buffer->key;

	buffer->key = key_of(buffer);
	CHECK(buffer->key != old);
}

static int watch_descriptor(void)
{
	for (int fd = 0; fd < 1024; fd++) {
		char link[32], target[64] = "";

		snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
		if (readlink(link, target, sizeof(target) - 1) > 0 &&
		    !strcmp(target, RDMAREG_WATCH_PATH))
			return fd;
	}
	return -1;
}

static long count_watches(void)
{
	static const char name[] = "rdmareg-watches:";
	char line[128];
	long count = -1;
	FILE *info;

	snprintf(line, sizeof(line), "/proc/self/fdinfo/%d",
		 watch_descriptor());
	info = fopen(line, "re");
	CHECK(info);
	while (fgets(line, sizeof(line), info))
		if (!strncmp(line, name, strlen(name)))
			count = strtol(line + strlen(name), NULL, 10);
	fclose(info);
	return count;
}

static void expect_success(pid_t child)
{
	int status;

	CHECK(waitpid(child, &status, 0) == child && !status);
}

static void step_stale(void)
{
	struct buffer buffer = cached_buffer();

	replace_pages(&buffer);
	CHECK(key_of(&buffer) == buffer.key);
}

static void step_fresh(void)
{
	struct buffer buffer = cached_buffer();

	replace_pages(&buffer);
	expect_new_key(&buffer);
	CHECK(key_of(&buffer) == buffer.key);
}

/* Pinning for writing replaces the zero page, and so fires the watch. */
static void step_zero_page(void)
{
	struct buffer buffer = {
		.bytes = mmap(NULL, SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
	};

	CHECK(buffer.bytes != MAP_FAILED);
	for (size_t at = 0; at < SIZE; at += getpagesize())
		CHECK(!buffer.bytes[at]);
	buffer.key = key_of(&buffer);
	CHECK(key_of(&buffer) == buffer.key);
}

static void step_uncached(void)
{
	struct buffer buffer = new_buffer();

	expect_new_key(&buffer);
	expect_new_key(&buffer);
}

static void step_harmless(void)
{
	struct buffer buffer = cached_buffer();
	long armed = count_watches();

	CHECK(!mprotect(buffer.bytes, SIZE, PROT_READ));
	CHECK(!mprotect(buffer.bytes, SIZE, PROT_READ | PROT_WRITE));
	CHECK(count_watches() == armed - 1);
	CHECK(key_of(&buffer) == buffer.key);
	replace_pages(&buffer);
	expect_new_key(&buffer);
}

/* The second cache must not take the first one's new watch for its own. */
static void step_two_caches(void)
{
	struct buffer buffer = cached_buffer();
	void *second = library->open();
	uint64_t key = library->key(second, buffer.bytes, SIZE);

	CHECK(library->key(second, buffer.bytes, SIZE) == key);
	replace_pages(&buffer);
	expect_new_key(&buffer);
	CHECK(key_of(&buffer) == buffer.key);
	CHECK(library->key(second, buffer.bytes, SIZE) != key);
	library->close(second);
}

static void step_many(void)
{
	struct buffer buffers[MANY];

	for (int i = 0; i < MANY; i++)
		buffers[i] = cached_buffer();
	CHECK(count_watches() < MANY);
	for (int i = 0; i < MANY; i++)
		replace_pages(&buffers[i]);
	for (int i = 0; i < MANY; i++)
		expect_new_key(&buffers[i]);
}

static void *change_often(void *arg)
{
	struct buffer *buffer = arg;

	for (int round = 0; round < MANY; round++) {
		replace_pages(buffer);
		expect_new_key(buffer);
	}
	return NULL;
}

static void step_threads(void)
{
	struct buffer buffers[4];
	pthread_t threads[4];

	for (int i = 0; i < 4; i++)
		buffers[i] = cached_buffer();
	for (int i = 0; i < 4; i++)
		CHECK(!pthread_create(&threads[i], NULL, change_often,
				      &buffers[i]));
	for (int i = 0; i < 4; i++)
		CHECK(!pthread_join(threads[i], NULL));
}

static void *_Atomic delayed_address;
static sem_t delaying;

static void delay_once(void *address)
{
	if (!address ||
	    !atomic_compare_exchange_strong(&delayed_address, &address, NULL))
		return;
	sem_post(&delaying);
	usleep(300000);
}

static void *use_once(void *buffer)
{
	key_of(buffer);
	return NULL;
}

/* Another thread has taken our change from the kernel, but not yet told the cache. */
static void step_overtake(void)
{
	struct buffer ours = cached_buffer(), theirs = cached_buffer();
	pthread_t thread;

	sem_init(&delaying, 0, 0);
	library->on_invalidation(delay_once);
	delayed_address = ours.bytes;
	replace_pages(&ours);
	CHECK(!pthread_create(&thread, NULL, use_once, &theirs));
	CHECK(!sem_wait(&delaying));
	expect_new_key(&ours);
	CHECK(!pthread_join(thread, NULL));
}

/* Registers through the wrapper, and deregisters around it. */
static void step_behind_the_back(void)
{
	void *verbs = dlopen("libibverbs.so.1", RTLD_NOW);
	typeof(ibv_get_device_list) *list = dlsym(verbs, "ibv_get_device_list");
	typeof(ibv_open_device) *open_device = dlsym(verbs, "ibv_open_device");
	typeof(ibv_alloc_pd) *alloc_pd = dlsym(verbs, "ibv_alloc_pd");
	typeof(ibv_dereg_mr) *dereg = dlsym(verbs, "ibv_dereg_mr");
	typeof(ibv_reg_mr) *reg = dlsym(RTLD_DEFAULT, "ibv_reg_mr");
	struct ibv_pd *pd = alloc_pd(open_device(list(NULL)[0]));
	static char bytes[MANY];

	memset(bytes, 1, sizeof(bytes));
	for (int i = 0; i < MANY; i++) {
		struct ibv_mr *mr = reg(pd, bytes + i, 1, 0);

		CHECK(mr && !dereg(mr));
	}
	CHECK(count_watches() < MANY);
}

static void step_fork(void)
{
	struct buffer buffer = cached_buffer();
	pid_t child = fork();

	if (!child) {
		cache = library->open();
		step_fresh();
		_exit(0);
	}
	expect_success(child);
	buffer.key = key_of(&buffer);
	CHECK(key_of(&buffer) == buffer.key);
	replace_pages(&buffer);
	expect_new_key(&buffer);
}

static void step_exec(void)
{
	CHECK(watch_descriptor() >= 0);
	execlp("ls", "ls", "-l", "/proc/self/fd", NULL);
	err(1, "ls");
}

/* The number then belongs to another open of the same device. */
static void step_lose_descriptor(void)
{
	struct buffer buffer = cached_buffer();
	int ours = watch_descriptor();

	CHECK(dup2(open(RDMAREG_WATCH_PATH, O_RDWR), ours) == ours);
	replace_pages(&buffer);
	expect_new_key(&buffer);
}

static void step_load_future(void)
{
	struct buffer buffer = cached_buffer();

	CHECK(dlopen("build/tests/preload/plugins/future.so", RTLD_LAZY));
	new_buffer();
	expect_new_key(&buffer);
}

static void step_open_around(void)
{
	struct buffer buffer = cached_buffer();

	library->open_around();
	expect_new_key(&buffer);
}

static void step_close(void)
{
	CHECK(count_watches() > 0);
	library->close(cache);
	CHECK(count_watches() == 0);
}

static void run_step(const char *name)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} steps[] = {
		{ "stale", step_stale },
		{ "fresh", step_fresh },
		{ "zero-page", step_zero_page },
		{ "uncached", step_uncached },
		{ "harmless", step_harmless },
		{ "two-caches", step_two_caches },
		{ "many", step_many },
		{ "threads", step_threads },
		{ "overtake", step_overtake },
		{ "behind-the-back", step_behind_the_back },
		{ "fork", step_fork },
		{ "exec", step_exec },
		{ "lose-descriptor", step_lose_descriptor },
		{ "load-future", step_load_future },
		{ "open-around", step_open_around },
		{ "close", step_close },
	};

	for (size_t i = 0; i < sizeof(steps) / sizeof(*steps); i++) {
		if (!strcmp(name, steps[i].name)) {
			steps[i].run();
			return;
		}
	}
	errx(2, "unknown step %s", name);
}

int main(int argc, char **argv)
{
	size_t prefix = strlen("deep:");
	void *handle;

	CHECK(argc > 2);
	if (strncmp(argv[1], "deep:", prefix))
		handle = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
	else
		handle = dlopen(argv[1] + prefix, RTLD_NOW | RTLD_DEEPBIND);
	if (!handle)
		errx(1, "%s", dlerror());
	library = dlsym(handle, "plugin");
	cache = library->open();
	for (int i = 2; i < argc; i++)
		run_step(argv[i]);
	return 0;
}
