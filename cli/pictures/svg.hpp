#pragma once

#include <string>
#include <string_view>

namespace fascicle::cli {

/// A whole picture, of these elements on white.
[[nodiscard]] std::string svg_page(double width, double height, std::string_view elements);

/// A text element, in which any `text` stays text.
[[nodiscard]] std::string text_at(double x, double y, std::string_view attributes, std::string_view text);

}  // namespace fascicle::cli
