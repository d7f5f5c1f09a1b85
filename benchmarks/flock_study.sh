#!/bin/sh
# Each paper's idea on a flock, in and beyond the temperaments of training: sh benchmarks/flock_study.sh OUT
set -e

beyond="$(dirname "$0")/flock_domains"
earthdog study flock --out "$1" --steps 250000 --sweep num-envs=128 --episodes 150 --test-domain random \
    --test-domain "$beyond/stubborn.toml" --test-domain "$beyond/loose.toml" --test-domain "$beyond/wild.toml"
earthdog report "$1" --against ppo
