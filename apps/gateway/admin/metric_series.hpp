#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string_view>

namespace reprise {

/// A set of labels, under which it finds or adds series in a Prometheus registry.
struct Series {
  Series with(const char* label, std::string_view value) const {
    Series narrower = *this;
    narrower.labels.emplace(label, value);
    return narrower;
  }

  prometheus::Counter& counter(const char* name, const char* help) const {
    return prometheus::BuildCounter().Name(name).Help(help).Register(registry).Add(labels);
  }

  prometheus::Histogram& histogram(const char* name, const char* help,
                                   const std::vector<double>& bounds) const {
    return prometheus::BuildHistogram().Name(name).Help(help).Register(registry).Add(labels, bounds);
  }

  void count(const char* name, const char* help, auto amount) const {
    counter(name, help).Increment(static_cast<double>(amount));
  }

  void gauge(const char* name, const char* help, auto value) const {
    prometheus::BuildGauge().Name(name).Help(help).Register(registry).Add(labels).Set(
        static_cast<double>(value));
  }

  prometheus::Registry& registry;
  prometheus::Labels labels;
};

}  // namespace reprise
