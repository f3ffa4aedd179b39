# What each job of ./dev needs, and how it is installed.
# shellcheck shell=bash

# A line: the job, its Debian 12 package, and what shows it on another system (a program, or a
# <header>).
readonly PREREQUISITES='
build    g++                  c++
build    cmake                cmake
build    ninja-build          ninja
build    pkg-config           pkg-config
build    protobuf-compiler    protoc
build    libabsl-dev          <absl/status/statusor.h>
build    libboost1.81-dev     <boost/asio.hpp>
build    libboost-iostreams1.81-dev <boost/iostreams/filter/zstd.hpp>
build    libcli11-dev         <CLI/CLI.hpp>
build    libcsv-dev           <csv.h>
build    libeigen3-dev        <eigen3/Eigen/Core>
build    libfast-float-dev    <fast_float/fast_float.h>
build    liblbfgs-dev         <lbfgs.h>
build    libprotobuf-dev      <google/protobuf/message.h>
build    librocksdb-dev       <rocksdb/db.h>
build    libsimdjson-dev      <simdjson.h>
build    libspdlog-dev        <spdlog/spdlog.h>
build    libssl-dev           <openssl/crypto.h>
build    libsystemd-dev       <systemd/sd-daemon.h>
build    libtomlplusplus-dev  <toml++/toml.h>
build    libutf8proc-dev      <utf8proc.h>
build    libxxhash-dev        <xxhash.h>
build    nlohmann-json3-dev   <nlohmann/json.hpp>
build    prometheus-cpp-dev   <prometheus/registry.h>
rdkafka  librdkafka-dev       <librdkafka/rdkafka.h>
grpc     libgrpc++-dev        <grpcpp/grpcpp.h>
broker   default-jre-headless java
broker   maven                mvn
broker   openssl              openssl
tests    libbenchmark-dev     <benchmark/benchmark.h>
tests    libgmock-dev         <gmock/gmock.h>
tests    libgtest-dev         <gtest/gtest.h>
python   python3-venv         python3
extension python3-dev         python3-config
e2e      chromium             chromium
e2e      curl                 curl
e2e      openssl              openssl
e2e      zstd                 zstd
package  git                  git
wheel    binutils             nm
wheel    dpkg                 dpkg-query
bare     debootstrap          debootstrap
deb      dpkg-dev             dpkg-shlibdeps
deb      file                 file
format   clang-format         clang-format
format   git                  git
format   shellcheck           shellcheck
tidy     clang-tidy-16        run-clang-tidy-16
fuzz     clang-16             clang++-16
fuzz     libclang-rt-16-dev   clang++-16
r        r-cran-lme4          Rscript
streams  r-cran-bayesm        Rscript
streams  r-cran-dslabs        Rscript
streams  r-cran-mlmrev        Rscript
'

on_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release && grep -qsx 'VERSION_ID="12"' /etc/os-release
}

is_present() {
  local package=$1 sign=$2
  if on_debian_12; then
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed ]]
  elif [[ $sign == '<'* ]]; then
    printf '#if !__has_include(%s)\n#error\n#endif\n' "$sign" | c++ -E -x c++ - &>/dev/null
  else
    command -v "$sign" >/dev/null
  fi
}

as_root() {
  if [[ $EUID -eq 0 ]]; then "$@"; else sudo "$@"; fi
}

# Installs what the named jobs lack. On another system, names it and fails.
need() {
  local job package sign packages=() descriptions=()
  while read -r job package sign; do
    if [[ -n $job && " $* " == *" $job "* ]] && ! is_present "$package" "$sign"; then
      packages+=("$package")
      descriptions+=("$sign (in Debian: $package)")
    fi
  done <<<"$PREREQUISITES"
  [[ ${#packages[@]} -gt 0 ]] || return 0

  on_debian_12 || fail "install these, and run this again:$(printf '\n  %s' "${descriptions[@]}")"
  [[ $EUID -eq 0 ]] || command -v sudo >/dev/null || fail "as root, run: apt-get install ${packages[*]}"
  say "Installing with apt-get: ${packages[*]}"
  as_root apt-get update --quiet
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install --quiet --yes --no-install-recommends --no-remove "${packages[@]}"
}

# Puts promtool on the PATH. Debian has it only beside a server that installing would start, so
# there the package is unpacked into build/.
need_promtool() {
  PATH=$PATH:$PWD/build/prometheus/usr/bin
  command -v promtool >/dev/null && return
  on_debian_12 || fail "install promtool, which comes with Prometheus, and run this again"
  say "Unpacking promtool into build/prometheus"
  mkdir -p build/prometheus
  (
    cd build/prometheus || exit
    apt-get download --quiet prometheus || { as_root apt-get update --quiet && apt-get download --quiet prometheus; }
    dpkg-deb --fsys-tarfile prometheus_*.deb | tar --extract ./usr/bin/promtool
    rm prometheus_*.deb
  )
}

# Makes build/venv, and puts it on the PATH.
need_venv() {
  need python
  [[ -x build/venv/bin/pip ]] || python3 -m venv build/venv
  PATH=$PWD/build/venv/bin:$PATH
}

# Installs a requirements file into build/venv, unless it has been.
need_python() {
  local requirements=$1 stamp=build/venv/${1//\//-}
  need_venv
  if ! cmp --silent "$requirements" "$stamp"; then
    say "Installing into build/venv with pip: $(grep -v '^#' "$requirements" | xargs)"
    build/venv/bin/pip install --quiet --disable-pip-version-check --requirement "$requirements"
    cp "$requirements" "$stamp"
  fi
}
