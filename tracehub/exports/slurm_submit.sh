name=$1
shift
say() { echo "$name: $*" >&2; }

# As sbatch reads them: up to the first command, and without their comments.
directives=$(sed -nE '/^\s*[^#[:space:]]/q; s/\s#.*//; /^#SBATCH/p' -- "$1") || exit 2
asks() { grep -qE "\s($1)" <<<"$directives"; }

# Reads times in any of Slurm's spellings, and prints the longest in minutes.
longest() {
  awk -F '[-:]' '/^[0-9]/ {
    m = /-/ ? $1 * 1440 + $2 * 60 + $3 + ($4 > 0) : NF == 3 ? $1 * 60 + $2 + ($3 > 0) : $1 + ($2 > 0)
    if (m > most) most = m
  } END { if (most) print most }'
}

# The cores are the whole job's, and --cpus-per-task would give them to each of the script's tasks.
asks '(-n|--ntasks[a-z-]*)[= ]*([2-9]|1[0-9])|--cpus-per-gpu' && cores=
# sbatch refuses --mem beside a script's --mem-per-cpu or --mem-per-gpu.
option=--mem shares=1
asks --mem-per-cpu && option=--mem-per-cpu shares=$cores
{ asks --mem-per-gpu || [[ ! $shares ]]; } && mib=()
# A kept request is left to a script that states it. Memory by the core needs both, or neither.
own_memory= own_time=
[[ $kept == *memory* ]] && asks --mem && [[ $option == --mem || $kept == *cores* ]] && own_memory=1
[[ $kept == *time* ]] && asks '-t|--time[= ]' && own_time=1
[[ $kept == *cores* && $option == --mem ]] && asks '-c|--cpus-per-task' && cores=
least_time=$(sed -nE 's/.*\s--time-min[= ]+[^0-9]?([0-9:-]+).*/\1/p' <<<"$directives" | longest)
at_once=$(sed -nE 's/.*\s(-a|--array)[= ]*[^% ]+(%[0-9]+).*/\2/p' <<<"$directives" | tail -n 1)

# Submits one attempt and waits. Fails where Slurm refuses it, or would keep it waiting for ever.
submit() {
  local options=(${cores:+-c "$cores"} ${elements:+--array "$elements$at_once"}) pause=2 reason
  [[ $memory && ! $own_memory ]] && options+=("$option" "$(((memory + shares - 1) / shares))M")
  [[ $time && ! $own_time ]] && options+=(-t "$time") && ((least_time > time)) && options+=(--time-min "$time")
  exec 3< <(sbatch --parsable --wait --job-name "$name" "${options[@]}" "$@"; echo "status $?")
  IFS=';' read -r job cluster <&3
  [[ $job == status* ]] && return 1
  on=(${cluster:+-M "$cluster"})
  until read -r -t $pause _ status <&3; do
    (($? > 128)) || exit 1
    ((pause < 60)) && ((pause *= 2))
    read -r partition reason < <(squeue "${on[@]}" -h -t PENDING -o '%P %r' -j "$job" 2>/dev/null | tail -n 1)
    [[ $reason =~ Partition(TimeLimit|Config)|MaxMemPerLimit|Max[A-Za-z]*Per(Job|Node) ]] || continue
    say "job $job asks for more than Slurm allows ($reason)"
    # In one of several partitions it may yet start.
    [[ $partition == *,* ]] || { scancel "${on[@]}" "$job"; return 1; }
  done
}

# Prints a line for the job, or for each element of its array: its id, partition and state.
# The exit code hides a timeout whose signal was trapped, and a kill in a step. Under OverMemoryKill
# a kill for memory has no state of its own: a step ends by signal 9, having used all that the job had.
outcomes() {
  local rows try columns=JobID,Partition,State,ExitCode,ReqMem,AllocCPUS,TRESUsageInTot
  for ((try = 0; try < 60; try++)); do
    rows=$(sacct "${on[@]}" -nP --units=M -o $columns -j "$job") || return 1
    # Accounting can lag behind the job's end, and first records a short job without its partition and requests.
    [[ $rows ]] && ! grep -qE '^[0-9_]+\|\||\|(PENDING|RUNNING|COMPLETING)' <<<"$rows" && break
    sleep 2
  done
  [[ $rows ]] && awk -F '|' '{ split($1, id, "."); job = id[1] }
    $1 !~ /\./ { jobs[++count] = job; partition[job] = $2 ? $2 : "-"; state[job] = $3; had[job] = $5 * ($5 ~ /c$/ ? $6 : 1) }
    { used = match($7, /,mem=[0-9.]+/) ? substr($7, RSTART + 5, RLENGTH - 5) + 0 : 0 }
    $3 ~ /^OUT_OF_ME/ || ($4 ~ /:9$/ && had[job] && used >= 0.95 * had[job]) { starved[job] = 1 }
    END {
      for (i = 1; i <= count; i++) {
        job = jobs[i]
        print job, partition[job], (starved[job] && state[job] ~ /^(COMPLETED|FAILED)/ ? "OUT_OF_MEMORY" : state[job])
      }
    }' <<<"$rows"
}

# The partitions that the job is for, where it has not run yet.
asked_partition() {
  local named=$(sed -nE 's/.*\s(-p|--partition)[= ]*["'\'']?([^"'\'' ]+).*/\2/p' <<<"$directives" | tail -n 1)
  echo "${SBATCH_PARTITION:-${named:-$(sinfo -h -o %P | sed -n 's/\*$//p')}}"
}

# In MiB: the partition's largest node, within its MaxMemPerNode.
largest_memory() {
  {
    scontrol "${on[@]}" -o show partition "$partition" | grep -oE 'MaxMemPerNode=[0-9]+' | cut -d= -f2
    sinfo "${on[@]}" -hN -p "$partition" -o %m | sort -n | tail -n 1
  } | sort -n | head -n 1
}

# Says what to do about a kill that is not retried. Takes the resource, what the job had, its unit and its option.
advise() {
  if [[ ! $2 ]]; then
    say "this file does not set its $1: raise $4 in the job's script"
  elif [[ $capped == *$1* ]]; then
    say "it can be given no more than $2 $3: make $0 again with a larger --max-$1"
  elif ((attempt == ${#mib[@]} || attempt == ${#minutes[@]})); then
    say "its last attempt had $2 $3: upload these jobs and make $0 again, or raise $4 in the job's script"
  else
    say "it can be given no more than $2 $3 in the partition $partition: name a larger one in the job's script"
  fi
}

# Twice $1, within the limit $2.
doubled() { echo $((2 * $1 < ${2:-0} ? 2 * $1 : ${2:-0})); }

# Slurm cannot requeue a job with larger limits, so each attempt is a new job.
memory=${mib[0]} time=${minutes[0]} most_time= too_little=0 too_short=0 elements= partition= failed=0
for ((attempt = 1; ; attempt++)); do
  until submit "$@"; do
    partition=${partition:-$(asked_partition)}
    most_memory=$(largest_memory)
    if [[ ! $own_memory ]] && ((most_memory > too_little && most_memory < memory)); then
      memory=$most_memory
      say "asking for the partition's limit, $memory MiB"
      continue
    fi
    most_time=$(sinfo "${on[@]}" -h -p "$partition" -o %l | longest)
    if [[ $own_time ]] || ((most_time <= too_short || most_time >= time)); then
      say "Slurm does not run this attempt. If it asks for too much, make this file with --max-memory or --max-time."
      exit 1
    fi
    time=$most_time
    say "asking for the partition's limit, $time minutes"
  done
  if ! states=$(outcomes); then
    say "sacct does not know job $job, so only its exit code, $status, says how it ended"
    exit $((status || failed))
  fi
  read -r _ partition _ <<<"$states"
  more_memory=${mib[attempt]} more_time=${minutes[attempt]} again=
  # The bounds are only what earlier runs had. Beyond them, the partition says what can be had.
  if [[ $states == *OUT_OF_MEMORY* && $capped != *memory* && $more_memory ]] && ((more_memory <= memory)); then
    more_memory=$(doubled "$memory" "$(largest_memory)")
  fi
  if [[ $states == *TIMEOUT* && $capped != *time* && $more_time ]] && ((more_time <= time)); then
    more_time=$((2 * time))
  fi
  ((most_time && more_time > most_time)) && more_time=$most_time
  if [[ $states == *OUT_OF_MEMORY* ]] && ((more_memory > memory)); then
    too_little=$memory memory=$more_memory own_memory= again+='|OUT_OF_MEMORY'
  fi
  if [[ $states == *TIMEOUT* ]] && ((more_time > time)); then
    too_short=$time time=$more_time own_time= again+='|TIMEOUT'
  fi
  while read -r id _ state; do
    failed=1
    say "job $id ended as $state"
    [[ $state == OUT_OF_MEMORY ]] && advise memory "$memory" MiB --mem
    [[ $state == TIMEOUT ]] && advise time "$time" minutes --time
  done < <(grep -vE " (COMPLETED$again)$" <<<"$states")
  [[ $again ]] || exit $((status || failed))
  killed=$(grep -E " (${again#|})$" <<<"$states")
  while read -r id _ state; do say "job $id ended as $state, and runs again with more"; done <<<"$killed"
  elements=$(sed -nE 's/^[0-9]+_([0-9]+).*/\1/p' <<<"$killed" | paste -sd, -)
done
