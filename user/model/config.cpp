#include "user/model/config.hpp"

namespace weir {

const std::vector<Network>& private_networks() {
    static const std::vector<Network> all = [] {
        std::vector<Network> parsed;
        for (const char* text : {"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"})
            if (const auto network = Network::parse(text))
                parsed.push_back(*network);
        return parsed;
    }();
    return all;
}

std::vector<Network> home_networks(const Config& config, const std::vector<Network>& local) {
    if (!config.home.empty())
        return config.home;
    return local.empty() ? private_networks() : local;
}

} // namespace weir
