# shellcheck shell=bash
# Sourced by scripts/test-matrix after setup.sh: fetches each platform into a folder of its own. `use_platform` puts
# its compilers and launcher on the PATH under Debian's names, which are those that the tests call.

platforms_folder="${MPISCOPE_TEST_PLATFORMS:-${target_folder:?}/platforms}"

# Runs a command unless it has filled this folder before.
once() {
    local folder=$1
    shift
    [[ -e $folder/.complete ]] && return
    echo "Fetching $folder" >&2
    rm -rf "$folder"
    "$@" >&2
    touch "$folder/.complete"
}

# unpack FOLDER ARCHITECTURE STATUS PACKAGE...: Debian's packages, and those of their dependencies that the dpkg
# status file lacks. The machine's own packages and package lists stay as they are.
unpack() {
    local folder=$1 architecture=$2 status=$3 package link
    shift 3
    local state="$platforms_folder/apt-$architecture"
    local apt=(apt-get -qq -o "Dir::State=$state" -o "Dir::State::status=$status" -o "Dir::Cache=$state"
        -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture" -o Debug::NoLocking=1
        -o "APT::Sandbox::User=$(id -un)")
    rm -rf "$state/archives"
    mkdir -p "$folder" "$state/lists/partial" "$state/archives/partial"
    # A source of another vendor may lack the architecture.
    "${apt[@]}" update || true
    if [[ $status == none ]]; then
        (cd "$state/archives" && "${apt[@]}" download "$@")
    else
        "${apt[@]}" install --download-only --reinstall --no-install-recommends "$@"
    fi
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$folder"
    done
    rm -r "$state/archives"
    find "$folder" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
        ln --symbolic --force --no-dereference --relative "$folder$(readlink "$link")" "$link"
    done
}

fetch_conda() {
    local folder=$1
    shift
    command -v micromamba >/dev/null || { echo "This platform comes from conda-forge: install micromamba" && false; }
    micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge "$@"
}

fetch_pypi() {
    local folder=$1
    shift
    need_packages python3-venv
    /usr/bin/python3 -m venv "$folder"
    "$folder/bin/pip" install --quiet --disable-pip-version-check "$@"
}

fetch_sysroot() {
    local folder=$1 architecture=$2
    unpack "$folder" "$architecture" /dev/null libmpich12 libslurm38 openmpi-bin libstdc++6 libgfortran5 libgomp1 python3-mpi4py
    # Their dependencies would bring a whole native toolchain.
    unpack "$folder" "$architecture" none mpich libmpich-dev libopenmpi-dev
}

fetch_debian_rust() {
    local architecture
    unpack "$1" "$(dpkg --print-architecture)" /var/lib/dpkg/status rustc-web
    for architecture in armhf arm64; do
        unpack "$1" "$architecture" none libstd-rust-web-dev
    done
}

# shim NAME WORD...: a program on the PATH that runs the words. `{}` stands for its own arguments.
shim() {
    local program="$shims/$1" word
    shift
    {
        printf '#!/usr/bin/env bash\nexec'
        for word in "$@"; do
            if [[ $word == '{}' ]]; then printf ' "$@"'; else printf ' %q' "$word"; fi
        done
        echo
    } >"$program"
    chmod +x "$program"
}

# use_build FOLDER LIBRARY CC CXX [FORTRAN]: an MPI for this machine, with mpi4py's wheel.
use_build() {
    local folder=$1 mpi4py="$platforms_folder/mpi4py"
    once "$mpi4py" fetch_pypi "$mpi4py" --only-binary mpi4py mpi4py==4.1.1
    export {MPICH,OMPI,I_MPI}_CC=gcc {MPICH,OMPI,I_MPI}_CXX=g++ {MPICH,OMPI,I_MPI}_FC=gfortran
    export MPISCOPE_TEST_PYTHON="$mpi4py/bin/python" MPI4PY_LIBMPI="$folder/lib/$2"
    shim "mpicc.$family" "$folder/bin/$3" '{}' "-Wl,-rpath,$folder/lib"
    shim "mpicxx.$family" "$folder/bin/$4" '{}' "-Wl,-rpath,$folder/lib"
    [[ -z ${5:-} ]] || shim "mpifort.$family" "$folder/bin/$5" -Wl,--no-as-needed '{}' "-Wl,-rpath,$folder/lib"
    shim "mpirun.$family" "$folder/bin/mpiexec" '{}'
}

# use_emulator ARCHITECTURE GNU_TRIPLE RUST_TARGET QEMU_NAME: mpiscope, the launcher and the ranks all run under qemu.
use_emulator() {
    local root="$platforms_folder/$1" triple=$2 qemu="$platforms_folder/qemu" program
    local libraries="$root/usr/lib/$triple" c cxx fortran
    target=$3
    need_packages {gcc,g++,gfortran}-"$triple"
    once "$root" fetch_sysroot "$root" "$1"
    # Being static, it leaves LD_PRELOAD to the program that it runs.
    once "$qemu" unpack "$qemu" "$(dpkg --print-architecture)" none qemu-user-static
    if ! rustup target add "$target" >&2; then
        once "$platforms_folder/rust" fetch_debian_rust "$platforms_folder/rust"
        shim rustc env "LD_LIBRARY_PATH=$platforms_folder/rust/usr/lib/$(gcc -dumpmachine)" \
            "$platforms_folder/rust/usr/bin/rustc" --sysroot "$platforms_folder/rust/usr" '{}'
        cross=(env "RUSTC=$shims/rustc" "CARGO_TARGET_DIR=$platforms_folder/target")
    fi
    local variable="CARGO_TARGET_${target^^}_LINKER"
    export "${variable//-/_}=$triple-gcc" QEMU_LD_PREFIX="$root"

    local link=("-L$libraries" "-Wl,-rpath-link,$libraries:$root/lib/$triple")
    if [[ $family == mpich ]]; then
        c=("-I$root/usr/include/$triple/mpich" "${link[@]}" -lmpich)
        cxx=(-lmpichcxx) fortran=(-fallow-argument-mismatch -lmpichfort)
    else
        c=("-I$libraries/openmpi/include" "-L$libraries/openmpi/lib" "${link[@]}" -lmpi)
        cxx=(-lmpi_cxx)
        fortran=(-I "$libraries"/fortran/gfortran-mod-*/openmpi -lmpi_usempif08 -lmpi_usempi_ignore_tkr -lmpi_mpifh)
        export MPISCOPE_TEST_PYTHON="$root/usr/bin/python3" OPAL_DESTDIR="$root"
        # qemu lacks process_vm_readv. Windows then need the `pt2pt` component, which Debian turns off.
        export OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_osc=^ucx
        export PMIX_MCA_mca_base_component_path="$libraries/pmix2/lib/pmix"
    fi
    shim "mpicc.$family" "$triple-gcc" '{}' "${c[@]}"
    shim "mpicxx.$family" "$triple-g++" '{}' "${cxx[@]}" "${c[@]}"
    shim "mpifort.$family" "$triple-gfortran" '{}' "${fortran[@]}" "${c[@]}"
    for program in "mpirun.$family" hydra_pmi_proxy orted; do
        ln --symbolic "$root/usr/bin/$program" "$shims"
    done
    [[ $family == openmpi ]] || lacks=py
    # Without unwind tables in MPI's C code, an exception from a handler ends the program even without mpiscope.
    [[ $1 != armhf ]] || lacks+='|exception_skips_reduction.cpp|clean_exception_from_error_handler.cpp'

    # From Linux 6.7 on, a user namespace has its own table of emulators, so the machine's stays as it is.
    # qemu cannot list a folder of ext4 for a 32-bit program, so Open MPI's components are copied to memory.
    local rule
    rule=$(sed "s|:/usr/libexec/|:$qemu/usr/libexec/|" "$qemu/usr/lib/binfmt.d/qemu-$4.conf")
    mkdir "$shims/binfmt" "$shims/memory"
    # shellcheck disable=SC2016 # for the inner shell
    emulated=(unshare --user --map-root-user --mount bash -ec '
        mount --types binfmt_misc none "$1/binfmt"
        printf %s "$2" >"$1/binfmt/register"
        mount --types tmpfs none "$1/memory"
        for components in "$3/openmpi/lib/openmpi3" "$3/pmix2/lib/pmix"; do
            cp --recursive "$components" "$1/memory"
            mount --bind "$1/memory/${components##*/}" "$components"
        done
        exec "${@:4}"' - "$shims" "$rule" "$libraries")
}

# Sets `family`, the endings of the cases that it `lacks`, and for another processor the Rust `target`, the
# prefix `cross` for building and the prefix `emulated` for running. It changes the environment: call it in a subshell.
# shellcheck disable=SC2034 # for scripts/test-matrix
use_platform() {
    local folder="$platforms_folder/$1"
    shims="$platforms_folder/bin-$1" lacks=nothing target="" cross=() emulated=()
    [[ $1 == *openmpi* ]] && family=openmpi || family=mpich
    rm -rf "$shims"
    mkdir -p "$shims"
    case $1 in
    openmpi4) ;;
    mpich4) lacks=py ;;
    openmpi5)
        once "$folder" fetch_conda "$folder" openmpi=5
        export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe PRTE_MCA_hwloc_default_binding_policy=none
        use_build "$folder" libmpi.so.40 mpicc mpicxx mpifort
        # Its MPI_Init crashes after MPI_T_finalize.
        lacks=the_gap.c
        ;;
    mpich5 | standard-abi)
        folder="$platforms_folder/mpich5"
        once "$folder" fetch_conda "$folder" mpich=5 gfortran_impl_linux-64=15
        if [[ $1 == mpich5 ]]; then
            use_build "$folder" libmpi.so.12 mpicc mpicxx mpifort
            # Debian's gfortran is too old for these modules.
            export MPICH_FC="$folder/bin/x86_64-conda-linux-gnu-gfortran"
        else
            use_build "$folder" libmpi_abi.so.1 mpicc_abi mpicxx_abi
            lacks='f90|py'
        fi
        ;;
    mvapich)
        once "$folder" fetch_conda "$folder" mvapich=4
        use_build "$folder" libmpi.so.0 mpicc mpicxx mpifort
        lacks=py
        ;;
    intel | intel-abi)
        folder="$platforms_folder/intel"
        once "$folder" fetch_pypi "$folder" impi-rt impi-devel
        export I_MPI_ROOT="$folder" I_MPI_FABRICS=shm
        ln --symbolic --force --no-dereference mpi/gfortran "$folder/include/gfortran"
        use_build "$folder" libmpi.so.12 mpicc mpicxx mpif90
        # Its `mpi_f08` is for Intel's compilers alone.
        lacks=f08.f90
        if [[ $1 == intel-abi ]]; then
            shim mpicc.mpich "$folder/bin/mpicc" -mpi-abi '{}' "-Wl,-rpath,$folder/lib"
            lacks='f90|py|cpp'
        fi
        ;;
    armhf-openmpi | armhf-mpich) use_emulator armhf arm-linux-gnueabihf armv7-unknown-linux-gnueabihf arm ;;
    aarch64-openmpi | aarch64-mpich) use_emulator arm64 aarch64-linux-gnu aarch64-unknown-linux-gnu aarch64 ;;
    *) echo "There is no platform \`$1\`" >&2 && false ;;
    esac
    export PATH="$shims:$PATH" MPISCOPE_TEST_MPIS=$family MPISCOPE_TEST_STALL=6s
}
