# shellcheck shell=bash
# Bash completion for weir.

_weir_options() {
    local counting="-f --config -e --literal --geo"
    local traffic="-i -I -p -n -r -c --socket --hook --direction --mirror --drop --engine
        --verifier-log --names --no-names --owners --no-owners --top -o --out $counting"
    local timing="-a --period -d --duration"
    case $1 in
    check) echo "$counting --disassemble --system --notify" ;;
    dump) echo "$traffic $timing --last --since --until --sum --format --json --list --host
        --site --device --new --all" ;;
    run) echo "$traffic $timing -m --notify --metrics --ipfix --ipfix-bytes -s -t" ;;
    report) echo "-o --out --www --rrd --redraw --version" ;;
    *) echo "$traffic" ;;
    esac
}

_weir_values() {
    case $1 in
    -i | -I) echo any && command ls /sys/class/net ;;
    --hook) echo auto xdp xdp-generic tc socket ;;
    --direction) echo both in out ;;
    --ipfix-bytes) echo ip frame ;;
    --engine) echo user kernel ;;
    --format) echo table json csv monlite ;;
    --list)
        echo sets fixed conversations services failed_names devices networks sites visits \
            processes ases flows.{top,tcp,udp,icmp} hosts pairs \
            ports.{tcp,udp} syn scans.{addresses,ports,tcp_ports,udp_ports} {icmp,udp}_errors \
            suspects incidents worm_hosts events
        ;;
    esac
}

_weir() {
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]} words
    COMPREPLY=()
    case $previous in
    -r | -f | --config | -m | --socket | --geo)
        compopt -o default
        return
        ;;
    -o | --out | --www | --rrd)
        compopt -o dirnames
        return
        ;;
    esac

    if [[ $word == -* ]]; then
        words="-h --help $(_weir_options "${COMP_WORDS[1]}")"
        ((COMP_CWORD > 1)) || words+=" --version"
    elif ((COMP_CWORD == 1)); then
        words="top dump run check report"
    else
        words=$(_weir_values "$previous")
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -F _weir weir
