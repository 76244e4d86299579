// Prints the seconds that nlohmann's SAX parser takes over standard input when it keeps nothing.
#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sstream>

int main() {
  std::ostringstream input;
  input << std::cin.rdbuf();
  const std::string text = input.str();

  const auto start = std::chrono::steady_clock::now();
  const bool valid = nlohmann::json::accept(text);  // the SAX parser, with handlers that do nothing
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << '\n';
  return valid ? 0 : 1;
}
