// Puts an element on a node, as a widget that isn't saved and is as wide as the node.
export function addElement(node, name, type, root, options) {
  const widget = node.addDOMWidget(name, type, root, { serialize: false, ...options });
  widget.serialize = false;
  // The properties panel writes its own width to each widget of a type that it doesn't know.
  Object.defineProperty(widget, "width", { get: () => undefined, set() {}, configurable: true });
  return widget;
}
