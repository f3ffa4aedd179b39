#!/usr/bin/env bash
# Learns simulated users' choices, recommends to each, and scores the lists on choices that were
# held back, beside lists of the most popular items.
# usage: two_users.sh PRIORSTREAM DIRECTORY
set -euo pipefail
priorstream=$(realpath "$(command -v "$1")")
cd "$2"

# Each user's first 12 choices are the log. The last 5 are held back.
"$priorstream" simulate --loss choice --tasks 2000 --rows 17 --interleave 200 |
  awk -F, 'NR > 1 && ++seen[$1] > 12 { print > "later.csv"; next } { print > "plays.csv" }'
"$priorstream" replay plays.csv --item item --loss choice --no-rank --data-dir plays >/dev/null
"$priorstream" recommend --data-dir plays --for-file plays.csv --task task --out top.csv
"$priorstream" items --data-dir plays | tail -n +2 | sort -t, -k2,2nr -k1,1 >popular.csv

awk -F, '
  function offer(kind, user, item, is_hit) {
    is_hit = (user, item) in later
    list[kind, user] = list[kind, user] " " item (is_hit ? "*" : "")
    hits[kind] += is_hit
  }
  FILENAME == "later.csv" { later[$1, $2]; held++; next }
  FILENAME == "popular.csv" { popular[++items] = $1; next }
  FNR == 1 { next }
  FILENAME == "plays.csv" { had[$1, $2]; history[$1] = history[$1] " " $2; next }
  { offer("model", $1, $3) }
  END {
    for (user in history) {
      users++
      offered = 0
      for (i = 1; i <= items && offered < 10; i++) {
        if ((user, popular[i]) in had) continue
        offer("popular", user, popular[i])
        offered++
      }
    }
    for (user = 1; user <= 2; user++) {
      printf "\nUser %d played:%s\n", user, history[user]
      printf "  most popular:%s\n", list["popular", user]
      printf "  recommended: %s\n", list["model", user]
    }
    printf "\n* The user went on to play it. Of the later plays of all %d users,\n", users
    printf "the recommended ten hold %.1f%%, and the most popular ten %.1f%%.\n",
      100 * hits["model"] / held, 100 * hits["popular"] / held
  }
' later.csv popular.csv plays.csv top.csv
