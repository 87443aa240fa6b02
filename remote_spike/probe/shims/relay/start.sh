#!/bin/sh
# The start of every relay. $others is PATH without the relay's own folder.

rest="$PATH:"
others=
while [ -n "$rest" ]; do
    [ "${rest%%:*}" = "${0%/*}" ] || others="$others${others:+:}${rest%%:*}"
    rest=${rest#*:}
done
