#include "driver/page/Document.h"

#include "support/Refusal.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Base64.h"
#include "llvm/Support/SHA256.h"

namespace lathe::page {
namespace {

constexpr StringRef kStyle =
#include "driver/page.css.inc"
    ;
constexpr StringRef kScript =
#include "driver/page.js.inc"
    ;

} // namespace

void writeDocument(const json::Value &data, llvm::raw_ostream &out) {
  // The policy lets the page load nothing, and run no script but this one.
  out << "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
         "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
         "style-src 'unsafe-inline'; script-src 'sha256-"
      << llvm::encodeBase64(llvm::SHA256::hash(llvm::arrayRefFromStringRef(kScript)))
      << "'\">\n<meta name=\"viewport\" content=\"width=device-width\">\n<title>Report</title>\n"
      << "<style>" << kStyle
      << "</style>\n<body><noscript>This report needs JavaScript.</noscript>\n"
      << "<script type=\"application/json\" id=\"data\">";
  // Only a "<" could end the element, and JSON has one only in a string.
  for (char c : format("{0}", data))
    c == '<' ? out << "\\u003c" : out << c;
  out << "</script>\n<script>" << kScript << "</script>\n</html>\n";
}

} // namespace lathe::page
