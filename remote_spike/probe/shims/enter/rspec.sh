# shellcheck shell=sh
export SPEC_OPTS="--require '$SPIKE_PROBE/ruby/spike_rspec.rb'${SPEC_OPTS:+ $SPEC_OPTS}"
