#include "filters/front/parse.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <memory>

#include <fmt/format.h>
#include <netdb.h>

#include "bpf/link.h"
#include "filters/front/libpcap.hpp"
#include "filters/front/piecewise.hpp"
#include "filters/rules.hpp"

namespace weir::filters {
namespace {

bool is_word_start(char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0;
}

std::size_t token_length(std::string_view rest) {
    if (!is_word_start(rest[0]))
        return is_one_of(rest.substr(0, 2), {"&&", "||", "!="}) ? 2 : 1;
    const auto in_word = [](char c) {
        return is_word_start(c) || c == '-' || c == '_' || c == '.';
    };
    return static_cast<std::size_t>(std::find_if_not(rest.begin(), rest.end(), in_word) -
                                    rest.begin());
}

bool names_link_layer(std::string_view token) {
    return is_one_of(token, {"ether", "link", "fddi", "tr", "wlan", "ppp", "slip"});
}

using TypeTest = bool (*)(std::uint16_t);

/// Whether the operands of an `ether proto`, as in `ether proto (0x800 or 0x8100)`, have such a
/// type.
bool lists_type(const std::vector<std::string_view>& tokens, std::size_t first,
                TypeTest is_sought) {
    for (std::size_t i = first; i < tokens.size(); ++i) {
        const std::string token(tokens[i]);
        const unsigned long type = std::strtoul(token.c_str(), nullptr, 0);
        if (type <= UINT16_MAX && is_sought(type))
            return true;
        const bool keyword = std::isalpha(static_cast<unsigned char>(token[0])) != 0 &&
                             !is_logical(token) && tokens[i - 1] != "\\";
        if (keyword)
            break;
    }
    return false;
}

bool names_type(const std::vector<std::string_view>& tokens, TypeTest is_sought) {
    for (std::size_t i = 0; i + 1 < tokens.size(); ++i)
        if (names_link_layer(tokens[i]) && tokens[i + 1] == "proto" &&
            lists_type(tokens, i + 2, is_sought))
            return true;
    return false;
}

constexpr int snap_length = 262144;
constexpr std::size_t max_expression_bytes = 16384;
constexpr int max_nesting = 64;
constexpr int max_tests = 512;

void check_limits(const std::string& expression) {
    if (expression.size() > max_expression_bytes)
        throw ExpressionError(fmt::format("it is longer than {} bytes; split it into several lines",
                                          max_expression_bytes));
    if (expression.find('\0') != std::string::npos)
        throw ExpressionError("it holds a NUL byte");
    int depth = 0;
    int tests = 1;
    for (const std::string_view token : tokenize(expression)) {
        depth += static_cast<int>(token == "(" || token == "[");
        depth -= static_cast<int>(token == ")" || token == "]");
        tests +=
            static_cast<int>(token == "[" || (is_logical(token) && token != "not" && token != "!"));
        if (tests > max_tests)
            throw ExpressionError(
                fmt::format("it has more than {} tests; split it into several lines", max_tests));
        if (depth > max_nesting)
            throw ExpressionError(
                fmt::format("its brackets nest more than {} deep; simplify it", max_nesting));
    }
}

/// libpcap takes all ones for "unknown", and then refuses `ip broadcast`.
std::uint32_t netmask_for_libpcap(const Dialect& dialect) {
    const std::uint32_t netmask = dialect.netmask.value_or(0);
    return netmask == PCAP_NETMASK_UNKNOWN ? 0 : netmask;
}

/// libpcap says "unknown host 'NAME'" both when there is no such host and when DNS is down, so the
/// resolver is asked again. If it has the name by now, DNS was down a moment ago.
void throw_if_lookup_failed(std::string_view cause) {
    constexpr std::string_view prefix = "unknown host '";
    if (!cause.starts_with(prefix) || !cause.ends_with('\''))
        return;
    const std::string host(cause.substr(prefix.size(), cause.size() - prefix.size() - 1));
    addrinfo* found = nullptr;
    const int status = getaddrinfo(host.c_str(), nullptr, nullptr, &found);
    if (status == 0)
        freeaddrinfo(found);
    if (status == 0 || status == EAI_AGAIN)
        throw LookupError(fmt::format("{}: no name server answered", cause));
}

std::vector<sock_filter> run_libpcap(const std::string& expression, const Dialect& dialect,
                                     bool optimise) {
    // On a dead handle, `vlan` reads the frame rather than the kernel's metadata.
    const std::unique_ptr<pcap_t, decltype(&pcap_close)> handle(
        pcap_open_dead(dialect.link_type, snap_length), pcap_close);
    if (!handle)
        throw std::bad_alloc();

    bpf_program compiled{};
    if (pcap_compile(handle.get(), &compiled, expression.c_str(), static_cast<int>(optimise),
                     netmask_for_libpcap(dialect)) != 0) {
        const std::string cause = pcap_geterr(handle.get());
        if (cause == "expression rejects all packets")
            return {{BPF_RET | BPF_K, 0, 0, 0}};
        throw_if_lookup_failed(cause);
        throw ExpressionError(cause);
    }
    const std::unique_ptr<bpf_program, decltype(&pcap_freecode)> owner(&compiled, pcap_freecode);
    std::vector<sock_filter> classic;
    for (const pcap_insn& insn : std::span(compiled.bf_insns, compiled.bf_len))
        classic.push_back({insn.code, insn.jt, insn.jf, insn.k});
    return classic;
}

} // namespace

bool is_one_of(std::string_view token, std::initializer_list<std::string_view> words) {
    return std::find(words.begin(), words.end(), token) != words.end();
}

std::vector<std::string_view> tokenize(std::string_view expression) {
    std::vector<std::string_view> tokens;
    while (!expression.empty()) {
        const std::size_t length = token_length(expression);
        if (std::isspace(static_cast<unsigned char>(expression[0])) == 0)
            tokens.push_back(expression.substr(0, length));
        expression.remove_prefix(length);
    }
    return tokens;
}

bool is_logical(std::string_view token) {
    return is_one_of(token, {"and", "or", "not", "&&", "||", "!"});
}

bool sees_tags(const std::string& expression) {
    const auto tokens = tokenize(expression);
    for (std::size_t i = 0; i < tokens.size(); ++i)
        if (tokens[i] == "vlan" ||
            (names_link_layer(tokens[i]) && i + 1 < tokens.size() && tokens[i + 1] == "["))
            return true;
    return names_type(tokens, is_vlan_type);
}

bool sees_other_tags(const std::string& expression) {
    const auto tokens = tokenize(expression);
    return std::ranges::any_of(tokens,
                               [](auto token) {
                                   return is_one_of(token, {"mpls", "llc"});
                               }) ||
           names_type(tokens, [](std::uint16_t type) {
               return is_mpls_type(type) || least_tag_size(type) != 0;
           });
}

std::vector<sock_filter> compile_classic(const std::string& expression, const Dialect& dialect) {
    check_limits(expression);
    const CompileWhole optimised = [&](const std::string& text) {
        return run_libpcap(text, dialect, true);
    };
    if (!is_slow_to_compile(expression))
        return optimised(expression);
    if (auto classic = compile_piecewise(expression, optimised))
        return std::move(*classic);
    return run_libpcap(expression, dialect, false);
}

bool is_valid(const std::string& expression) {
    try {
        compile_classic(expression, {});
        return true;
    } catch (const ExpressionError&) {
        return false;
    }
}

std::pair<std::string, std::string> split_label(const std::string& text) {
    const std::size_t equals = text.find('=');
    if (equals == std::string::npos)
        return {text, text};
    std::pair split{text.substr(0, equals), text.substr(equals + 1)};
    // If neither reading is valid, the likelier one gives the better error.
    const bool is_word = split.first.find_first_of("[]()<>!&") == std::string::npos;
    if (is_valid(text) || (!is_word && (split.second.empty() || !is_valid(split.second))))
        return {text, text};
    return split;
}

Program parse(const std::string& expression, const Dialect& dialect) {
    const auto classic = compile_classic(expression, dialect);
    const bool raw =
        dialect.literal || dialect.link_type != ethernet_link_type || sees_tags(expression);
    if (!raw && sees_other_tags(expression))
        return behind_vlan_tags(decode_classic(classic, View::raw));
    return decode_classic(classic, raw ? View::raw : View::untagged);
}

ParsedRules parse(const Rules& rules, const Dialect& dialect) {
    const auto parse_if_any = [&](const std::string& expression) {
        return expression.empty() ? Program{} : parse(expression, dialect);
    };
    ParsedRules parsed{.selector = parse_if_any(rules.selector)};
    for (const auto& set : rules.sets) {
        auto& lines = parsed.sets.emplace_back();
        for (const std::string& expression : set)
            lines.push_back(parse(expression, dialect));
    }
    for (const std::string& expression : rules.marks)
        parsed.marks.push_back(parse_if_any(expression));
    return parsed;
}

} // namespace weir::filters
