// Keeps the incident that a link named: a fragment survives the redirect after logging in.
document.querySelector("form").action = `login${location.hash}`;
