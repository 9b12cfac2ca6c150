#pragma once

#include <map>

#include "readers/catalogue/time/timeline.hpp"

namespace gridstream {

/// Cuts a variable's occurrences into one for each member, for a field that has `samples` or `runs`. Their descriptions
/// lose the axes that no longer make channels.
class Slicer {
 public:
  /// The layouts whose steps are leads. Fields that read one array share its layout, and so its decoded chunks.
  using LeadLayouts = std::map<std::shared_ptr<const Description>, std::shared_ptr<const Layout>>;

  /// `path_labels` go by the files' shown paths. All three outlive the slicer.
  Slicer(const Field& field, const std::map<std::string, Labels>& path_labels, LeadLayouts& lead_layouts)
      : field_(field), path_labels_(path_labels), lead_layouts_(lead_layouts) {}

  static bool is_needed(const Field& field) { return !field.samples.empty() || field.runs != RunChoice::none; }

  std::vector<Occurrence> slice(const std::vector<Occurrence>& occurrences);

 private:
  /// Files that agree in their description and their path's labels share it.
  struct Sliced {
    std::shared_ptr<const Description> description;
    std::vector<std::shared_ptr<const Slice>> slices;
  };

  /// A description without the axes of members and leads, and its slices before any path has labelled them.
  const Sliced& sliced(const Occurrence& occurrence);
  const Sliced& sliced(const Occurrence& occurrence, const Labels& from_path);
  [[nodiscard]] bool is_selected(const Labels& labels) const;

  const Field& field_;
  const std::map<std::string, Labels>& path_labels_;
  LeadLayouts& lead_layouts_;
  std::map<std::shared_ptr<const Description>, Sliced> unlabelled_;
  std::map<std::pair<const Description*, Labels>, Sliced> labelled_;
};

/// What a field's `select` lists for one of its `samples`. Empty if it keeps all.
std::vector<std::string> selected_labels(const Field& field, const std::string& name);

}  // namespace gridstream
