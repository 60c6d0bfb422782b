#!/usr/bin/env bash
# Runs cmocka programs, several at a time, and ends with "N passed, N failed". A program's output is shown only if it
# fails, or with V=1; it is always kept in PROGRAM.log.
set -uo pipefail

TIME_LIMIT_S=${TEST_TIME_LIMIT_S:-1800}

# Prints "passed failed skipped". A test that began and neither passed nor was skipped has failed, so a crash counts.
# cmocka's summary differs between versions and is lost in a crash, so only the line that ends each test is read.
count() {
    awk -v status="$(cat "$1.status" 2>/dev/null || echo 1)" '
        /\[ RUN      \]/ { begun++; running = 1 }
        running && /\[       OK \]/ { passed++; running = 0 }
        running && /\[  SKIPPED \]/ { skipped++; running = 0 }
        /\[  FAILED  \]|\[==========\]/ { running = 0 }
        END {
            failed = begun - passed - skipped
            if (failed == 0 && (status != 0 || (begun == 0 && ENVIRON["CASES"] == "")))
                failed = 1
            print passed + 0, failed, skipped + 0
        }' "$1.log"
}

summary() {
    echo "$1 passed, $2 failed$([ "$3" -eq 0 ] || echo ", $3 skipped")"
}

# Each skipped test's name, with the last thing that it said.
skips() {
    awk '/\[ RUN      \]/ { running = 1; reason = ""; next }
        running && /^\[  SKIPPED \]/ { print "    skipped " substr($0, 14) reason }
        /^\[/ { running = 0 }
        { reason = ": " $0 }' "$1.log"
}

run_one() {
    local start=$SECONDS passed failed skipped report=
    CMOCKA_MESSAGE_OUTPUT=STDOUT timeout --foreground --kill-after=10 "$TIME_LIMIT_S" "$1" </dev/null >"$1.log" 2>&1
    echo $? >"$1.status"
    read -r passed failed skipped < <(count "$1")
    if [ -n "${V:-}" ]; then
        report=$(cat "$1.log")$'\n'
    elif [ "$failed" -gt 0 ]; then
        report=$(grep -av '^\[       OK \]' "$1.log" | awk '/^\[ RUN/ { begun = $0; next }
            begun { print begun; begun = "" } { print } END { print begun }')
        report+=$'\n'"$1 ended with status $(cat "$1.status")"$'\n'
    fi
    report+=$(printf '%-32s %s (%d s)\n' "${1##*tests/}" "$(summary "$passed" "$failed" "$skipped")" \
        $((SECONDS - start)) && skips "$1")
    printf '%s\n' "$report"
}

if [ "${1:-}" = --one ]; then
    run_one "$2"
    exit 0
fi
if [ $# -eq 0 ]; then
    echo "No test program matches. ONLY takes part of a path, such as ops or data/test_shard." >&2
    exit 2
fi

# The tests start their own ranks, also when they are run in a cluster's job.
unset RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE MASTER_ADDR MASTER_PORT \
    "${!SLURM_@}" "${!OMPI_COMM_@}" "${!PMI_@}" "${!PMIX_@}" "${!MPI_LOCAL@}" "${!TORCHELASTIC_@}"
rm -f "${@/%/.status}"
# Some programs mostly wait, so one more than there are cores keeps all of them busy.
jobs=$(($(nproc) + 1))
printf '%s\0' "$@" | xargs -0 -n 1 -P $((jobs > 8 ? 8 : jobs)) "$0" --one

all_passed=0 all_failed=0 all_skipped=0
for program in "$@"; do
    read -r passed failed skipped < <(count "$program")
    all_passed=$((all_passed + ${passed:-0}))
    all_failed=$((all_failed + ${failed:-1}))
    all_skipped=$((all_skipped + ${skipped:-0}))
done
summary "$all_passed" "$all_failed" "$all_skipped"
[ "$all_failed" -eq 0 ] && [ $((all_passed + all_skipped)) -gt 0 ]
