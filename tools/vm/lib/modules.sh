# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# shellcheck shell=bash
#
# The modules to load: building those that are given as sources, and putting
# them all in order.
# shellcheck disable=SC2034,SC2154

own_modules=() stock_modules=() symbol_files=() built_dir=''
declare -A module_files=() planned=()

# build_module SOURCE: sets out. SOURCE can use the symbols of earlier modules.
build_module() {
	local key extra=()

	need make gcc
	key=$({ realpath -- "$1" && echo "$kernel_dir"; } | cksum)
	out=$cache_dir/modules/${key%% *}-$release
	mkdir -p "$out"
	# The symbol files are copied, as their paths may hold characters that Kbuild
	# cannot take.
	if ((${#symbol_files[@]})); then
		sort -u "${symbol_files[@]}" >"$out/earlier.symvers"
		extra=("KBUILD_EXTRA_SYMBOLS=$out/earlier.symvers")
	fi
	"$vm_dir/kbuild-aside" -- "$1" "$kernel_dir/build" "$out" "${extra[@]}" ||
		die "cannot build $1 for $release"
	built_dir=${built_dir:-$out}
}

# Appends a module to own_modules, after its dependencies. A dependency is looked
# for on the command line, then beside the module, then in the stock kernel.
plan_module() {
	local file=$1 depends name vermagic

	[[ ${planned[$file]-} ]] && return
	planned[$file]=1
	vermagic=$(modinfo -F vermagic "$file")
	[[ ${vermagic%% *} == "$release" ]] ||
		die "$file was built for ${vermagic%% *}, not for $release"
	IFS=, read -ra depends <<<"$(modinfo -F depends "$file")"
	for name in "${depends[@]}"; do
		if [[ ${module_files[${name//-/_}]-} ]]; then
			plan_module "${module_files[${name//-/_}]}"
		elif [[ -f ${file%/*}/$name.ko ]]; then
			plan_module "${file%/*}/$name.ko"
		else
			stock_modules+=("$name")
		fi
	done
	# As for modprobe, a soft dependency that cannot be found is no error.
	for name in $(modinfo -F softdep "$file"); do
		if [[ ${module_files[${name//-/_}]-} ]]; then
			plan_module "${module_files[${name//-/_}]}"
		elif [[ -f ${file%/*}/$name.ko ]]; then
			plan_module "${file%/*}/$name.ko"
		fi
	done
	own_modules+=("$file")
}

plan_modules() {
	local given file name out files=()

	for given in "${modules[@]}"; do
		if [[ -d $given ]]; then
			build_module "$given"
			files+=("$out"/*.ko)
		else
			[[ -f $given ]] || die "no module file or directory $given"
			files+=("$(realpath -- "$given")")
		fi
		file=${files[-1]%/*}/Module.symvers
		[[ ! -f $file ]] || symbol_files+=("$file")
	done
	for file in "${files[@]}"; do
		name=$(modinfo -F name "$file" 2>/dev/null) ||
			die "$file is not a kernel module"
		module_files[$name]=$file
	done
	for file in "${files[@]}"; do
		plan_module "$file"
	done
}
