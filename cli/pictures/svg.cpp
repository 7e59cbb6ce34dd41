#include "cli/pictures/svg.hpp"

#include <fmt/format.h>

#include "formats/io/text.hpp"

namespace fascicle::cli {

std::string svg_page(double width, double height, std::string_view elements) {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0:.0f}' height='{1:.0f}' viewBox='0 0 {0:.0f} {1:.0f}' "
      "font-family='sans-serif' font-size='13' fill='#222'>\n"
      "<rect width='{0:.0f}' height='{1:.0f}' fill='white'/>\n{2}</svg>\n",
      width, height, elements);
}

std::string text_at(double x, double y, std::string_view attributes, std::string_view text) {
  std::string escaped;
  for (const unsigned char c : formats::as_utf8(text)) {
    if (c == '&' || c == '<' || c == '>') {
      escaped += fmt::format("&#{};", c);
    } else {
      escaped += c < ' ' ? ' ' : char(c);
    }
    // Of valid UTF-8, XML 1.0 forbids only control characters, U+FFFE and U+FFFF. These two become U+FFFD.
    if (escaped.ends_with("\xEF\xBF\xBE") || escaped.ends_with("\xEF\xBF\xBF")) escaped.back() = '\xBD';
  }
  return fmt::format("<text x='{:.1f}' y='{:.1f}' {}>{}</text>\n", x, y, attributes, escaped);
}

}  // namespace fascicle::cli
