// The user's choices: a JSON object from an image's key to its box, held as text in the workflow.

export class Choices {
  // `store` has read() and write(text).
  constructor(store) {
    this.store = store;
  }

  // Text that isn't a JSON object is one entry, so that it too can be seen and removed.
  get all() {
    const text = String(this.store.read() ?? "").trim();
    try {
      const parsed = JSON.parse(text || "{}");
      return parsed?.constructor === Object ? parsed : { unreadable: text };
    } catch {
      return { unreadable: text };
    }
  }

  set(key, box) {
    this.store.write(JSON.stringify({ ...this.all, [key]: box }));
  }

  remove(keys) {
    const left = Object.entries(this.all).filter(([key]) => !keys.includes(key));
    this.store.write(left.length ? JSON.stringify(Object.fromEntries(left)) : "");
  }
}
