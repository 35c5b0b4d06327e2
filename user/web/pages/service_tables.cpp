#include <fmt/ranges.h>

#include "user/common/text.hpp"
#include "user/model/trouble.hpp"
#include "user/web/pages/pages.hpp"

namespace weir::web {

Html service_table(const Ranking& services) {
    HtmlTable table({"Service", "Trouble", ">Attempts", ">Failed", ">Network", ">Server", ">Loss"});
    for (const Row& row : services.rows) {
        const Quality quality = quality_of(row);
        const std::string& site = row.text("name");
        const QualityTexts texts(quality);
        table.add(
            with_host_links(service_label(row.host(), row.count("port"), "")) += html(" {}", site),
            fmt::format("{}", fmt::join(troubles_of(quality), ", ")), grouped(quality.connections),
            texts.failed, texts.network, texts.server, texts.loss);
    }
    return table.finish("None was called.") += cut_note(services.rows.size(), services.count);
}

Html troubled_services(const Report& report) {
    constexpr std::size_t most = 10;
    HtmlTable table({"Trouble", "Server", "Why"});
    std::size_t count = 0;
    for (const Row& row : report.rows("services")) {
        const Quality quality = quality_of(row);
        for (const std::string& trouble : troubles_of(quality))
            if (count++ < most)
                table.add(trouble, with_host_links(row.host().text()),
                          explain(trouble, service_label(row), row.protocol(), quality));
    }
    return count > 0 ? card("Services in trouble", table.finish("") += cut_note(most, count))
                     : Html{};
}

} // namespace weir::web
