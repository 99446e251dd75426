"""What the console, the offline pages and the terminal share: wording, templates and plots."""
