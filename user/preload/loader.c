// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * dlsym(RTLD_NEXT) searches only the global scope. Open MPI's components and Python's
 * modules are loaded with RTLD_LOCAL: their calls reach our wrappers, but the libraries
 * that they depend on have to be found through a handle.
 *
 * Only the loader_find*() functions take the lock that dlopen() holds while it runs
 * constructors. The others are safe under a library's locks.
 */
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "call-site.h"
#include "loader.h"
#include "report.h"

typedef ElfW(Phdr) elf_segment;
typedef ElfW(Dyn) elf_dynamic;
typedef ElfW(Sym) elf_symbol;

struct query {
	const char *library;
	const char *path; /* the answer */
};

/* glibc does not release the lock of dl_iterate_phdr() in a child of fork(). */
static pthread_mutex_t walk_lock = PTHREAD_MUTEX_INITIALIZER;

void loader_before_fork(void)
{
	pthread_mutex_lock(&walk_lock);
}

void loader_after_fork(void)
{
	pthread_mutex_unlock(&walk_lock);
}

static void walk(int (*fn)(struct dl_phdr_info *info, size_t size, void *arg),
		 void *arg)
{
	pthread_mutex_lock(&walk_lock);
	dl_iterate_phdr(fn, arg);
	pthread_mutex_unlock(&walk_lock);
}

static const char *file_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* glibc defines this together with _dl_find_object(), which takes no lock. */
#ifdef DLFO_EH_SEGMENT_TYPE
static const char *path_at(const void *address)
{
	struct dl_find_object object;

	if (_dl_find_object((void *)address, &object))
		return "";
	return object.dlfo_link_map->l_name;
}

const char *loader_name_at(const void *address)
{
	return file_name(path_at(address));
}
#else
/* This takes the lock of dlopen(), so it is only for the loader_find*() functions. */
static const char *path_at(const void *address)
{
	void *map;
	Dl_info info;

	if (!dladdr1(address, &info, &map, RTLD_DL_LINKMAP))
		return "";
	return ((struct link_map *)map)->l_name;
}

const char *loader_name_at(const void *address)
{
	const char *name = call_site_name(address);

	if (!name)
		warn_once("/proc cannot be read, so some buffers may not be protected");
	return name ?: "";
}
#endif

bool loader_name_is(const char *name, const char *library)
{
	size_t length = strlen(library);

	return !strncmp(name, library, length) &&
	       (name[length] == '.' || name[length] == '-');
}

static int match_library(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct query *query = arg;

	(void)size;
	if (!loader_name_is(file_name(info->dlpi_name), query->library))
		return 0;
	query->path = info->dlpi_name;
	return 1;
}

static const char *path_of(const char *library)
{
	struct query query = { .library = library, .path = "" };

	walk(match_library, &query);
	return query.path;
}

bool loader_has(const char *library)
{
	return *path_of(library);
}

static void *look_up(void *handle, const char *symbol, const char *version)
{
	void *found = version ? dlvsym(handle, symbol, version) :
				dlsym(handle, symbol);

	/* The program's next dlerror() must not report our failure. */
	if (!found)
		dlerror();
	/* After a tail call by a function that we forward to, we are the caller. */
	return found && path_at(found) != path_at(look_up) ? found : NULL;
}

static void *open_loaded(const char *path)
{
	return *path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
}

static void *look_up_from(const char *path, const char *symbol,
			  const char *version)
{
	void *handle = open_loaded(path), *found;

	if (!handle)
		return NULL;
	found = look_up(handle, symbol, version);
	dlclose(handle);
	return found;
}

/* We keep pointers to its functions, so this reference is never dropped. */
static void *keep_loaded(void *function)
{
	if (function)
		open_loaded(path_at(function));
	return function;
}

void *loader_find(const char *library, const char *symbol, const char *version,
		  const void *caller)
{
	void *found = look_up(RTLD_NEXT, symbol, version);

	if (!found && caller)
		found = look_up_from(path_at(caller), symbol, version);
	/* After a tail call, the return address is not in the real caller. */
	if (!found)
		found = look_up_from(path_of(library), symbol, version);
	return keep_loaded(found);
}

void *loader_find_beside(const void *address, const char *symbol)
{
	return keep_loaded(look_up_from(path_at(address), symbol, NULL));
}

static int read_generation(struct dl_phdr_info *info, size_t size, void *arg)
{
	(void)size;
	*(unsigned long long *)arg = info->dlpi_adds;
	return 1;
}

unsigned long long loader_generation(void)
{
	unsigned long long generation = 0;

	walk(read_generation, &generation);
	return generation;
}

static const void *dynamic_pointer(const struct dl_phdr_info *info, long tag)
{
	const elf_dynamic *entry = NULL;
	uintptr_t value;

	for (int i = 0; i < info->dlpi_phnum; i++)
		if (info->dlpi_phdr[i].p_type == PT_DYNAMIC)
			entry = (const void *)(info->dlpi_addr +
					       info->dlpi_phdr[i].p_vaddr);
	while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag)
		entry++;
	if (!entry || entry->d_tag == DT_NULL)
		return NULL;
	/* The loader relocates the entry only if the section is writable. */
	value = entry->d_un.d_ptr;
	return (const void *)(value < info->dlpi_addr ?
				      value + info->dlpi_addr :
				      value);
}

static int visit_imports(struct dl_phdr_info *info, size_t size, void *arg)
{
	import_fn *fn = arg;
	const char *names = dynamic_pointer(info, DT_STRTAB);
	const uint32_t *gnu_hash = dynamic_pointer(info, DT_GNU_HASH);
	const Elf_Symndx *hash = dynamic_pointer(info, DT_HASH);
	const elf_symbol *symbols = dynamic_pointer(info, DT_SYMTAB);
	size_t count;

	(void)size;
	if (!symbols || !names || (!hash && !gnu_hash))
		return 0;
	/* The GNU table gives its first hashed symbol. Imports come before that. */
	count = hash ? hash[1] : gnu_hash[1];
	for (size_t i = 1; i < count; i++)
		if (symbols[i].st_shndx == SHN_UNDEF)
			fn(file_name(info->dlpi_name),
			   names + symbols[i].st_name);
	return 0;
}

void loader_visit_imports(import_fn *fn)
{
	walk(visit_imports, fn);
}
