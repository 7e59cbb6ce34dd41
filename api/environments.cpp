// Finds an environment's text: among the built-in ones, or in a file.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include "engine/network/world.hpp"
#include "fascicle/environment.hpp"
#include "formats/io/input_file.hpp"
#include "formats/io/text.hpp"

namespace fascicle {
namespace {

// The first four follow Gymnasium's CartPole-v1, Acrobot-v1, Pendulum-v1 and MountainCarContinuous-v0, and the
// swing-ups follow EvoJAX's task, with their physical constants multiplied out.

constexpr std::string_view cartpole =
    R"(# Keep a pole upright on a cart, by pushing it left or right. A mean return of 475 solves it.
from math import cos, pi, sin
from random import uniform

steps = 500
force = 10
track = 2.4
fall = 12 * pi / 180

def reset():
    return uniform(-0.05, 0.05), uniform(-0.05, 0.05), uniform(-0.05, 0.05), uniform(-0.05, 0.05)

def observe(place, speed, angle, spin):
    return place, speed, angle, spin

def step(place, speed, angle, spin, left, right):
    s, c = sin(angle), cos(angle)
    push = ((force if right > left else -force) + 0.05 * spin * spin * s) * (1 / 1.1)
    turn = (9.8 * s - push * c) / (2 / 3 - c * c * (1 / 22))
    place, speed = place + 0.02 * speed, speed + 0.02 * (push - turn * c * (1 / 22))
    angle, spin = angle + 0.02 * spin, spin + 0.02 * turn
    return place, speed, angle, spin, 1, abs(place) > track or abs(angle) > fall
)";

constexpr std::string_view acrobot =
    R"(# Swing the tip of a hanging double pendulum above a line, with a motor at its elbow. -100 solves it.
from math import cos, pi, sin
from random import uniform
from fascicle.functions import clip

steps = 500
dt = 0.2

def reset():
    return uniform(-0.1, 0.1), uniform(-0.1, 0.1), uniform(-0.1, 0.1), uniform(-0.1, 0.1)

def observe(shoulder, elbow, shoulder_spin, elbow_spin):
    return cos(shoulder), sin(shoulder), cos(elbow), sin(elbow), shoulder_spin, elbow_spin

def accelerations(a, b, da, db, torque):
    whole = 3.5 + cos(b)
    coupling = 1.25 + 0.5 * cos(b)
    lower = 4.9 * sin(a + b)
    upper = lower + 14.7 * sin(a) - (0.5 * db + da) * db * sin(b)
    share = coupling / whole
    ddb = (torque + upper * share - 0.5 * da * da * sin(b) - lower) / (1.25 - coupling * share)
    return -(coupling * ddb + upper) / whole, ddb

def wrapped(angle):
    return (angle + pi) % (2 * pi) - pi

def step(shoulder, elbow, shoulder_spin, elbow_spin, back, rest, forth):
    torque = 1 if forth > max(back, rest) else 0 if rest > back else -1
    # One step of the classic Runge-Kutta method.
    a, b, da, db = shoulder, elbow, shoulder_spin, elbow_spin
    next_a, next_b, next_da, next_db = a, b, da, db
    for stage in range(4):
        dda, ddb = accelerations(a, b, da, db, torque)
        weight = dt / 3 if stage == 1 or stage == 2 else dt / 6
        next_a, next_b = next_a + weight * da, next_b + weight * db
        next_da, next_db = next_da + weight * dda, next_db + weight * ddb
        reach = dt if stage == 2 else dt / 2
        a, b = shoulder + reach * da, elbow + reach * db
        da, db = shoulder_spin + reach * dda, elbow_spin + reach * ddb
    a, b = wrapped(next_a), wrapped(next_b)
    high = -cos(a) - cos(a + b) > 1
    return a, b, clip(next_da, -4 * pi, 4 * pi), clip(next_db, -9 * pi, 9 * pi), high - 1, high
)";

constexpr std::string_view pendulum = R"(# Swing a pendulum up with a weak motor, and hold it there. -200 solves it.
from math import cos, pi, sin
from random import uniform
from fascicle.functions import clip

steps = 200
max_torque = 2

def reset():
    return uniform(-pi, pi), uniform(-1, 1)

def observe(angle, spin):
    return cos(angle), sin(angle), spin

def step(angle, spin, torque):
    torque = clip(torque, -max_torque, max_torque)
    cost = ((angle + pi) % (2 * pi) - pi) ** 2 + 0.1 * spin**2 + 0.001 * torque**2
    spin = clip(spin + 0.05 * (15 * sin(angle) + 3 * torque), -8, 8)
    return angle + 0.05 * spin, spin, -cost, False
)";

constexpr std::string_view mountain_car = R"(# Rock a weak car out of a valley, with little fuel. 90 solves it.
from math import cos
from random import uniform
from fascicle.functions import clip

steps = 999
power = 0.0015

def reset():
    return uniform(-0.6, -0.4), 0

def observe(place, speed):
    return place, speed

def step(place, speed, throttle):
    speed = clip(speed + power * clip(throttle, -1, 1) - 0.0025 * cos(3 * place), -0.07, 0.07)
    place = clip(place + speed, -1.2, 0.6)
    if place <= -1.2 and speed < 0:
        speed = 0
    arrived = place >= 0.45 and speed >= 0
    return place, speed, 100 * arrived - 0.1 * throttle**2, arrived
)";

constexpr std::string_view swing_up =
    R"(# Swing a pole up on a cart, and hold it in the middle of the track. {solved} solves it.
from math import cos, pi, sin
from random import {draw}
from fascicle.functions import clip

steps = 1000
track = 2.4

def reset():
    return {start}

def observe(place, speed, angle, spin):
    return place, speed, cos(angle), sin(angle), spin

def step(place, speed, angle, spin, push):
    s, c = sin(angle), cos(angle)
    force = 10 * clip(push, -1, 1) - 0.1 * speed
    whirl = spin * spin * s
    # The denominator of the angle's acceleration is 0.6 times that of the cart's.
    scale = 0.01 / (4 - 1.5 * c * c)
    place, speed = place + 0.01 * speed, speed + scale * (4 * force + 14.73 * s * c - 0.6 * whirl)
    angle, spin = angle + 0.01 * spin, spin + scale * (98.2 * s + c * (10 * force - 1.5 * whirl))
    reward = (0.5 + 0.5 * cos(angle)) * cos(place * (pi / 4.8))
    return place, speed, angle, spin, reward, abs(place) > track
)";

const std::array<std::pair<std::string, std::string>, 6>& built_in() {
  const auto swing_up_from = [](int solved, std::string_view draw, std::string_view start) {
    return fmt::format(swing_up, fmt::arg("solved", solved), fmt::arg("draw", draw), fmt::arg("start", start));
  };
  static const std::array<std::pair<std::string, std::string>, 6> all{
      {{"cartpole", std::string(cartpole)},
       {"acrobot", std::string(acrobot)},
       {"pendulum", std::string(pendulum)},
       {"mountain-car", std::string(mountain_car)},
       {"swing-up", swing_up_from(900, "gauss", "gauss(0, 0.2), gauss(0, 0.2), gauss(pi, 0.2), gauss(0, 0.2)")},
       {"swing-up-hard",
        swing_up_from(600, "uniform",
                      "uniform(-2.4, 2.4), uniform(-10, 10), uniform(pi / 2, 3 * pi / 2), uniform(-10, 10)")}}};
  return all;
}

std::string text_of(const std::string& source) {
  std::string name = formats::lower_case(source);
  std::ranges::replace(name, '_', '-');
  std::error_code unreadable;
  const bool is_file =
      std::filesystem::exists(source, unreadable) && !std::filesystem::is_directory(source, unreadable);
  for (const auto& [known, text] : built_in()) {
    if (source == known || (name == known && !is_file)) return text;
  }
  if (is_file) return formats::InputFile(source).text();
  engine::refuse("{} is neither a file nor a built-in environment; those are {}", formats::quote(source),
                 fmt::join(environments(), ", "));
}

}  // namespace

std::vector<std::string> environments() {
  std::vector<std::string> names;
  for (const auto& [name, text] : built_in()) names.push_back(name);
  return names;
}

Environment::Environment(const std::string& source, const std::map<std::string, double>& constants) {
  const bool is_text = source.find('\n') != std::string::npos;
  std::string text = is_text ? source : text_of(source);
  const std::string name = is_text ? "the environment" : source;
  try {
    world_ = std::make_shared<const engine::World>(std::move(text), constants);
  } catch (const UsageError& error) {
    engine::refuse("{}: {}", name, error.what());
  } catch (const Error& error) {
    engine::fail("{}: {}", name, error.what());
  }
}

}  // namespace fascicle
