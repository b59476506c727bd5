#pragma once

#include "actors/runtime/actor.hpp"

namespace reprise {

/// An actor that is built from member objects. They hold a reference to it, and use its API in its turns.
class CompositeActor : public Actor {
 public:
  using Actor::after, Actor::allocate_bulk, Actor::carries_device_memory, Actor::date, Actor::door,
      Actor::expect_bulk, Actor::members, Actor::message, Actor::monitor, Actor::name, Actor::now,
      Actor::publish, Actor::random, Actor::reply, Actor::request, Actor::self, Actor::send, Actor::spawn,
      Actor::subscribe, Actor::watch;
};

}  // namespace reprise
