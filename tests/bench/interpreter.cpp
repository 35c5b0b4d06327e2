// bench-libpcap CAPTURE < EXPRESSIONS
// Prints the CPU nanoseconds a packet that libpcap's interpreter takes to run all the expressions,
// one to a line, on the capture's frames.
#include <ctime>
#include <iostream>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <pcap/pcap.h>

namespace {

using Frame = std::vector<u_char>;

std::vector<bpf_program> compile_lines(std::istream& input) {
    pcap_t* const handle = pcap_open_dead(DLT_EN10MB, 65535);
    std::vector<bpf_program> programs;
    for (std::string line; std::getline(input, line);)
        if (pcap_compile(handle, &programs.emplace_back(), line.c_str(), 1, PCAP_NETMASK_UNKNOWN) !=
            0)
            throw std::runtime_error(line + ": " + pcap_geterr(handle));
    pcap_close(handle);
    return programs;
}

std::vector<Frame> read_frames(const char* path) {
    std::string error(PCAP_ERRBUF_SIZE, '\0');
    pcap_t* const handle = pcap_open_offline(path, error.data());
    if (handle == nullptr)
        throw std::runtime_error(error);
    std::vector<Frame> frames;
    pcap_pkthdr header{};
    while (const u_char* bytes = pcap_next(handle, &header))
        frames.emplace_back(bytes, bytes + header.caplen);
    pcap_close(handle);
    return frames;
}

} // namespace

int main(int argc, char** argv) try {
    if (argc != 2)
        throw std::runtime_error("usage: bench-libpcap CAPTURE < EXPRESSIONS");
    const auto frames = read_frames(argv[1]);
    auto programs = compile_lines(std::cin);

    const std::clock_t start = std::clock();
    for (const Frame& frame : frames)
        for (const bpf_program& program : programs)
            bpf_filter(program.bf_insns, frame.data(), frame.size(), frame.size());
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;

    fmt::print("{}\n", seconds * 1e9 / static_cast<double>(frames.size()));
    for (bpf_program& program : programs)
        pcap_freecode(&program);
    return 0;
} catch (const std::exception& error) {
    std::cerr << "bench-libpcap: " << error.what() << '\n';
    return 1;
}
