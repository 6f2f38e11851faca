#!/usr/bin/env bash
# Everything that needs a GPU. The machine that has it needs CUDA and PyTorch, but no LLVM, compiler or network.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")

usage() {
  cat >&2 <<'END'
usage: gpu.sh pack FOLDER [ORACLE]   after ./dev build: fill FOLDER with a stripped build, its libraries and this script
       gpu.sh run [STAGE...]         from that folder, on the GPU machine
stages: results timings timings_of_loops timings_of_training oracle oracle_of_gradients tests memcheck racecheck synccheck
All run by default, in that order, and each is stopped after STAGE_SECONDS, which is 540 unless it is set.
Those of the oracle need an ORACLE, a folder of checks.
END
  exit 2
}

pack() {
  local folder=$1 oracle=${2:-} build=$here/../../build/release staged library
  staged=$(mktemp -d)
  mkdir -p "$folder" "$staged"/{bin,lib}
  cp "$build"/bin/{weft,cuda_tests} "$staged/bin"
  # The C and C++ runtimes stay the machine's own, as its CUDA libraries were built for those.
  for library in $(ldd "$staged"/bin/* | awk '$2 == "=>" { print $3 }' | sort -u); do
    [[ $library =~ /lib(c|m|gcc_s|stdc\+\+)\.so ]] || cp -L "$library" "$staged/lib"
  done
  strip "$staged"/{bin,lib}/*
  mkdir "$staged/timings"
  cp "$here"/{timings.py,../bench/{headline,portfolio,ports,loops,training,peers,record}.py} "$staged/timings"
  cp "$here/check_suites.py" "$staged"
  if [[ $oracle ]]; then cp -r "$oracle" "$staged/oracle" && cp -r "$oracle/../graphs" "$staged"; fi
  tar -C "$staged" -czf "$folder/weft.tar.gz" .
  cp "$here/gpu.sh" "$folder"
  rm -r "$staged"
}

# Runs the test cases that match, several at once.
each_test() {
  bin/cuda_tests --list-test-names-only "$1" | sed 's/,/\\,/g' >names || true
  [[ -s names ]] && xargs -d '\n' -n 1 -P "$(nproc)" -a names "${@:2}" bin/cuda_tests --reporter compact
}

stage_results() { each_test '[results]'; }
stage_timings() { python3 timings/timings.py headline; }
stage_timings_of_loops() { python3 timings/timings.py loops; }
stage_timings_of_training() { python3 timings/timings.py training; }
stage_oracle() { PYTHONPATH=oracle python3 check_suites.py headline edges ports programs loops; }
stage_oracle_of_gradients() { PYTHONPATH=oracle python3 check_suites.py gradients training models; }
# The test of running out of memory takes the whole card, so it runs alone.
stage_tests() { each_test '[device]~[results]~[greedy],[hardware]' && bin/cuda_tests '[greedy]'; }

sanitize() { each_test '[results]' compute-sanitizer --tool "$1" --error-exitcode 1; }
stage_memcheck() { sanitize memcheck; }
stage_racecheck() { sanitize racecheck; }
stage_synccheck() { sanitize synccheck; }

# NVIDIA's libraries, as pip puts them beside PyTorch.
pytorchs_libraries() {
  python3 -c 'import glob, os, torch
print(*glob.glob(os.path.dirname(torch.__file__) + "/../nvidia/*/lib"), sep=":")'
}

run() {
  local stages=("$@") failed=() stage
  work=$(mktemp -d)
  trap 'rm -r "$work"' EXIT
  tar -C "$work" -xzf "$here/weft.tar.gz"
  cd "$work"
  if ((${#stages[@]} == 0)); then
    stages=(results timings timings_of_loops timings_of_training)
    if [[ -d oracle ]]; then stages+=(oracle oracle_of_gradients); fi
    stages+=(tests memcheck racecheck synccheck)
  fi
  for stage in "${stages[@]}"; do declare -F "stage_$stage" >/dev/null || usage; done
  LD_LIBRARY_PATH=$work/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}:$(pytorchs_libraries)
  LD_LIBRARY_PATH=${LD_LIBRARY_PATH%:} # An empty entry would mean the current folder.
  export LD_LIBRARY_PATH PYTHONUNBUFFERED=1 WEFT=$work/bin/weft WEFT_DEVICE=cuda WEFT_CACHE_DIR=$work/cache
  export -f each_test sanitize "${stages[@]/#/stage_}"
  nvidia-smi --query-gpu=name,driver_version --format=csv,noheader
  for stage in "${stages[@]}"; do
    echo "== $stage, at ${SECONDS} s"
    timeout --verbose --kill-after 10 "${STAGE_SECONDS:-540}" bash -c "stage_$stage" || failed+=("$stage")
  done
  echo "== ${SECONDS} s; failed: ${failed[*]:-none}"
  ((${#failed[@]} == 0))
}

case ${1:-} in
  pack) if (($# >= 2)); then pack "${@:2}"; else usage; fi ;;
  run) run "${@:2}" ;;
  *) usage ;;
esac
