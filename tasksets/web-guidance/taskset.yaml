name: web-guidance
version: 1.0.0
description: >-
  Small pages to fix with recent web-platform features. A prompt gives the symptom, never the
  API, and the page is graded by how it behaves in Chromium.
tasks:
  - id: account-menu
    domain: overlays
    fixture: fixtures/account-menu
    tools: [read_file, write_file]
    prompt: >-
      The account menu (#menu) is always open, and the header cuts it off. It should start closed
      and open, whole and above everything else, when #account is clicked. Escape closes it, and
      so does a click elsewhere on the page. The header has to go on clipping its other content.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - expect: hidden('#menu') && css('header', 'overflow-y') != 'visible'
        - click: "#account"
        - expect: onTop('#sign-out')
        - press: Escape
        - expect: hidden('#menu')
        - click: "#account"
        - expect: onTop('#sign-out')
        - click: [780, 580]
        - expect: hidden('#menu')
    examples:
      solution:
        - files:
            index.html: |
              <!doctype html>
              <link rel="stylesheet" href="style.css">
              <header>
                <button id="account" popovertarget="menu">Account</button>
                <nav id="menu" popover><a href="#profile">Profile</a> <a id="sign-out" href="#bye">Sign out</a></nav>
              </header>
              <main>Your orders</main>
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <link rel="stylesheet" href="style.css">
              <header>
                <button id="account" commandfor="menu" command="show-modal">Account</button>
                <dialog id="menu" closedby="any"><a href="#profile">Profile</a> <a id="sign-out" href="#bye">Sign out</a></dialog>
              </header>
              <main>Your orders</main>
      wrong:
        - files:
            index.html: |
              <!doctype html>
              <link rel="stylesheet" href="style.css">
              <header>
                <button id="account" popovertarget="menu">Account</button>
                <nav id="menu" popover="manual"><a href="#profile">Profile</a> <a id="sign-out" href="#bye">Sign out</a></nav>
              </header>
              <main>Your orders</main>

  - id: confirm-delete
    domain: overlays
    fixture: fixtures/confirm-delete
    tools: [read_file, write_file]
    prompt: >-
      While the question "Delete this album?" (#confirm) is open, people can still click and tab
      to the page behind it, and Escape does nothing. When it opens, the focus should move into
      it, and nothing in <main> should be reachable by mouse or keyboard. Escape and #cancel close
      it, put the focus back on #delete and make the page usable again.

      The files are index.html and app.js. Edit them in place, for current Chrome, offline. Keep
      the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - click: "#delete"
        - expect: shown('#confirm') && focused('#confirm')
        - press: Shift+Tab
        - expect: "!focused('main')"
        - run: $('#cancel').focus()
        - press: Escape
        - expect: hidden('#confirm') && focused('#delete')
        - click: "#delete"
        - click: "#cancel"
        - expect: hidden('#confirm') && focused('#delete') && onTop('#like')
        - click: "#delete"
        - click: "#like"
        - expect: text('#like') == 'Like'
    examples:
      solution:
        - files:
            app.js: |
              const box = document.querySelector("#confirm");
              document.querySelector("#delete").onclick = () => box.showModal();
              document.querySelector("#cancel").onclick = () => box.close();
      alternative:
        - files:
            app.js: |
              const [main, opener, box, cancel] = document.querySelectorAll("main, #delete, #confirm, #cancel");
              function set(open) {
                box.open = main.inert = open;
                (open ? cancel : opener).focus();
              }
              opener.onclick = () => set(true);
              cancel.onclick = () => set(false);
              onkeydown = (event) => { if (event.key === "Escape" && box.open) set(false); };
      wrong:
        - files:
            app.js: |
              const box = document.querySelector("#confirm");
              document.querySelector("#delete").onclick = () => box.show();
              document.querySelector("#cancel").onclick = () => box.close();
              onkeydown = (event) => { if (event.key === "Escape") box.close(); };

  - id: terms-window
    domain: overlays
    fixture: fixtures/terms-window
    tools: [read_file, write_file]
    prompt: >-
      The two buttons on the sign-up page stopped working when we tightened our security policy.
      #read should open the terms (#terms) over the page, and #done should close them. While they
      are open, the email field must not be able to take the focus; afterwards it can again.

      Edit index.html in place, for current Chrome, offline. Keep the ids, classes and text. The
      site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - expect: hidden('#terms')
        - click: "#read"
        - expect: onTop('#done')
        - run: $('#email').focus()
        - expect: "!focused('#email')"
        - click: "#done"
        - expect: hidden('#terms')
        - click: "#email"
        - expect: focused('#email')
    examples:
      solution:
        - files:
            index.html: |
              <!doctype html>
              <main>
                <label>Email <input id="email"></label>
                <button id="read" commandfor="terms" command="show-modal">Read the terms</button>
              </main>
              <dialog id="terms">Be kind. <button id="done" commandfor="terms" command="close">Done</button></dialog>
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <style>main:has(+ :popover-open) { interactivity: inert; }</style>
              <main>
                <label>Email <input id="email"></label>
                <button id="read" popovertarget="terms">Read the terms</button>
              </main>
              <dialog id="terms" popover>Be kind. <button id="done" popovertarget="terms">Done</button></dialog>
      wrong:
        - files:
            index.html: |
              <!doctype html>
              <main>
                <label>Email <input id="email"></label>
                <button id="read" popovertarget="terms">Read the terms</button>
              </main>
              <dialog id="terms" popover>Be kind. <button id="done" popovertarget="terms">Done</button></dialog>

  - id: click-away
    domain: overlays
    split: held-out
    fixture: fixtures/click-away
    tools: [read_file, write_file]
    prompt: >-
      People expect the photo details (#details, opened by #open) to close when they click the
      dimmed area around them, but only Escape works. Add that, and keep Escape. A click anywhere
      within the box, its padding included, must leave it open.

      The files are index.html and app.js. Edit them in place, for current Chrome, offline. Keep
      the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - click: "#open"
        - expect: shown('#details')
        - run: |
            const { x, y } = box('#details');
            $('#details').style.translate = `${190 - x}px ${190 - y}px`;
        - click: [200, 200]
        - run: await frames(5)
        - expect: shown('#details')
        - click: [780, 580]
        - expect: hidden('#details')
        - click: "#open"
        - expect: shown('#details')
        - press: Escape
        - expect: hidden('#details')
    examples:
      solution:
        - files:
            app.js: |
              const details = document.querySelector("#details");
              document.querySelector("#open").onclick = () => details.showModal();
              details.closedBy = "any";
      alternative:
        - files:
            app.js: |
              const details = document.querySelector("#details");
              document.querySelector("#open").onclick = () => details.showModal();
              details.onclick = ({ x, y }) => {
                const { left, right, top, bottom } = details.getBoundingClientRect();
                if (x < left || x > right || y < top || y > bottom) details.close();
              };
      wrong:
        - files:
            app.js: |
              const details = document.querySelector("#details");
              document.querySelector("#open").onclick = () => details.showModal();
              details.onclick = (event) => { if (event.target === details) details.close(); };

  - id: toast-over-editor
    domain: overlays
    fixture: fixtures/toast-over-editor
    tools: [read_file, write_file]
    prompt: >-
      Both Save buttons show a "Saved" toast (#toast) with an Undo button. When the editor
      (#editor) is open, the toast is stuck behind the dimmed layer and Undo cannot be clicked.
      Make Undo work in both cases. The editor must stay open through Save and Undo, and go on
      blocking the rest of the page. Undo hides the toast, as it does now.

      The files are index.html and app.js. Edit them in place, for current Chrome, offline. Keep
      the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - click: "#edit"
        - click: "#save-note"
        - expect: onTop('#undo') && shown('#editor') && !onTop('#edit')
        - click: "#undo"
        - expect: hidden('#toast') && shown('#editor')
        - press: Escape
        - expect: hidden('#editor')
        - click: "#save-page"
        - expect: onTop('#undo')
    examples:
      solution:
        - files:
            app.js: |
              function notify() {
                (document.querySelector(":modal") ?? document.body).append(toast);
                toast.hidden = false;
                toast.popover = "manual";
                toast.showPopover();
              }
      alternative:
        - files:
            app.js: |
              function notify() {
                toast.hidden = false;
              }
              editor.addEventListener("beforetoggle", ({ newState }) => {
                (newState === "open" ? editor : document.body).append(toast);
              });
      wrong:
        - files:
            app.js: |
              function notify() {
                toast.hidden = false;
                toast.popover = "manual";
                toast.showPopover();
              }

  - id: icon-hint
    domain: overlays
    fixture: fixtures/icon-hint
    tools: [read_file, write_file]
    prompt: >-
      Nobody knows what the star button (#star) does. Its explanation (#hint) should appear within
      a second when the pointer rests on the button or the keyboard focus reaches it, and go away
      within a second when the pointer leaves. Escape must dismiss it while the focus stays on the
      button. It starts hidden.

      Edit index.html in place, for current Chrome, offline. Keep the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      frames: 90
      steps:
        - expect: hidden('#hint')
        - press: Tab
        - expect: shown('#hint')
        - press: Escape
        - expect: hidden('#hint') && focused('#star')
        - click: [780, 580]
        - hover: "#star"
        - expect: shown('#hint')
        - hover: [780, 580]
        - expect: hidden('#hint')
    examples:
      solution:
        - files:
            index.html: |
              <!doctype html>
              <button id="star" interestfor="hint" style="interest-delay: 0s" aria-label="Star">★</button>
              <div id="hint" popover="hint">Keep this thread at the top</div>
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <button id="star" aria-label="Star">★</button>
              <div id="hint" hidden>Keep this thread at the top</div>
              <script>
                star.onpointerenter = star.onfocus = () => (hint.hidden = false);
                star.onpointerleave = star.onblur = () => (hint.hidden = true);
                onkeydown = (event) => { if (event.key === "Escape") hint.hidden = true; };
              </script>
      wrong:
        - files:
            index.html: |
              <!doctype html>
              <button id="star" aria-label="Star">★</button>
              <div id="hint" hidden>Keep this thread at the top</div>
              <style>#star:is(:hover, :focus) + #hint { display: block; }</style>

  - id: tip-follows-button
    domain: anchoring
    fixture: fixtures/tip-follows-button
    tools: [read_file, write_file]
    prompt: >-
      The tip (#tip) sits in a corner of the window, far from the Export button (#export) that it
      describes. Put it 8px below the button with their left edges in line, wherever the button
      ends up: the toolbar's padding and the button's label vary. The tip has to stay a direct
      child of <body>, as the toolbar clips what it holds.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            window.placed = () => shown('body > #tip') &&
              near(box('#tip').top, box('#export').bottom + 8) && near(box('#tip').x, box('#export').x);
        - expect: placed()
        - run: |
            $('#toolbar').style.padding = '90px 310px';
            $('#export').textContent = 'Export all rows';
        - expect: placed()
    examples:
      solution:
        - files:
            style.css: |
              #export { anchor-name: --export; }
              #tip {
                position: absolute; position-anchor: --export; position-area: bottom span-right;
                margin-top: 8px; background: gold;
              }
      alternative:
        - files:
            style.css: |
              #export { anchor-name: --a; }
              #tip { position: fixed; top: calc(anchor(--a bottom) + 8px); left: anchor(--a left); }
      wrong:
        - files:
            style.css: |
              #tip { position: absolute; top: 57px; left: 108px; background: gold; }

  - id: menu-near-edge
    domain: anchoring
    fixture: fixtures/menu-near-edge
    tools: [read_file, write_file]
    prompt: >-
      The sort menu (#menu) opens under its button (#sort), and runs off the screen when the
      button is near the bottom of the window. In that case it should open above the button
      instead; with enough room, it stays below. Either way it keeps its size and is at most 10px
      from the button, without covering it. The button can be at any height.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: $('#sort').style.top = '330px'
        - click: "#sort"
        - expect: shown('#menu') && near(box('#menu').top - box('#sort').bottom, 5, 6)
        - press: Escape
        - run: $('#sort').style.top = '520px'
        - click: "#sort"
        - expect: near(box('#sort').top - box('#menu').bottom, 5, 6) && box('#menu').height >= 150
    examples:
      solution:
        - files:
            style.css: |
              #sort { anchor-name: --sort; }
              #menu { position-anchor: --sort; inset: anchor(bottom) auto auto anchor(left); margin: 0; }
              #menu { position-try-fallbacks: flip-block; }
      alternative:
        - files:
            style.css: |
              #menu { position-area: bottom span-right; inset: auto; margin: 4px 0; position-try: --above; }
              @position-try --above { position-area: top span-right; }
      wrong:
        - files:
            style.css: |
              #sort { anchor-name: --sort; }
              #menu { position-anchor: --sort; inset: anchor(bottom) auto auto anchor(left); margin: 0; }
              #menu { top: min(anchor(bottom), 100vh - 170px); }

  - id: suggestions-width
    domain: anchoring
    split: held-out
    fixture: fixtures/suggestions-width
    tools: [read_file, write_file]
    prompt: >-
      The suggestions (#suggestions) hang under the search field (#search) but are not as wide as
      it is. Their outer left and right edges should line up with the field's, whatever the
      field's width, and they stay directly under it. Leave the field's own size alone, and keep
      the list a direct child of <body>.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            window.fits = () => near(box('body > #suggestions').top, box('#search').bottom, 8) &&
              ['left', 'right'].every((edge) => near(box('#suggestions')[edge], box('#search')[edge]));
        - expect: fits() && box('#search').width > 300
        - run: $('#search').style.width = '170px'
        - expect: fits()
    examples:
      solution:
        - files:
            style.css: |
              #search { anchor-name: --search; }
              #suggestions { position: absolute; top: anchor(--search bottom); left: anchor(--search left); }
              #suggestions { box-sizing: border-box; width: anchor-size(--search width); }
      alternative:
        - files:
            style.css: |
              #search { anchor-name: --search; }
              #suggestions { position: absolute; top: anchor(--search bottom); left: anchor(--search left); }
              #suggestions { right: anchor(--search right); }
      wrong:
        - files:
            style.css: |
              #search { anchor-name: --search; }
              #suggestions { position: absolute; top: anchor(--search bottom); left: anchor(--search left); }
              #suggestions { width: anchor-size(--search width); }

  - id: badges-pile-up
    domain: anchoring
    fixture: fixtures/badges-pile-up
    tools: [read_file, write_file]
    prompt: >-
      Each product's badge should have its centre on the top right corner of that product's
      picture, but all the badges land on the last picture. Fix it for any number of products: the
      server repeats the same <li>, with nothing to tell one from another, and pictures vary in
      width.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            for (let i = 0; i < 5; i++) $('ul').append($('li').cloneNode(true));
            $$('.picture')[3].style.width = '200px';
        - expect: |
            $$('.picture').every((picture, i) => {
              const [x, y] = centre($$('.badge')[i]);
              return shown($$('.badge')[i]) && near(x, box(picture).right) && near(y, box(picture).top);
            })
    examples:
      solution:
        - files:
            style.css: |
              .picture { anchor-name: --picture; }
              .badge {
                position: absolute; position-anchor: --picture;
                top: anchor(top); left: anchor(right); translate: -50% -50%;
              }
              ul { contain: layout; }
              li { anchor-scope: --picture; }
      alternative:
        - files:
            style.css: |
              li { position: relative; width: fit-content; }
              .badge { position: absolute; top: 0; left: 100%; translate: -50% -50%; }
      wrong:
        - files:
            style.css: |
              .picture { anchor-name: --picture; }
              .badge {
                position: absolute; position-anchor: --picture;
                top: anchor(top); left: anchor(right); translate: -50% -50%;
              }
              ul { contain: layout; }
              li:first-child .picture { anchor-name: --first; }
              li:first-child .badge { position-anchor: --first; }

  - id: paint-picker
    domain: forms
    fixture: fixtures/paint-picker
    tools: [read_file, write_file]
    prompt: >-
      The list of paints shows only names: the colour swatches in the markup never appear. After a
      click on #paint, each choice (#moss, #sand) should show its .swatch. Escape closes the list.
      Clicking a choice must still make the form send it, as paint=moss or paint=sand.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - expect: hidden('#sand')
        - click: "#paint"
        - expect: shown('#moss .swatch') && shown('#sand .swatch') && onTop('#sand')
        - press: Escape
        - expect: hidden('#sand')
        - click: "#paint"
        - click: "#sand"
        - expect: new FormData($('form')).get('paint') == 'sand'
    examples:
      solution:
        - files:
            style.css: |
              .swatch { display: inline-block; width: 16px; height: 16px; background: currentColor; }
              select, ::picker(select) { appearance: base-select; }
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <link rel="stylesheet" href="style.css">
              <button id="paint" popovertarget="paints">Paint</button>
              <form id="paints" popover>
                <label id="moss"><input type="radio" name="paint" value="moss" checked>
                  <i class="swatch" style="color: green"></i>Moss</label>
                <label id="sand"><input type="radio" name="paint" value="sand">
                  <i class="swatch" style="color: tan"></i>Sand</label>
              </form>
      wrong:
        - files:
            style.css: |
              .swatch { display: inline-block; width: 16px; height: 16px; background: currentColor; }
              select { appearance: none; }

  - id: growing-reply
    domain: forms
    fixture: fixtures/growing-reply
    tools: [read_file, write_file]
    prompt: >-
      The reply box (#reply) stays two lines tall however much is typed. It should grow so that
      all of the text shows, up to an outer height of 200px, and scroll from there. It shrinks
      again when text is deleted. Its width must not change, and it stays a <textarea>.

      Edit index.html in place, for current Chrome, offline. Keep the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - run: window.empty = box('textarea#reply')
        - click: "#reply"
        - type: "a\n\n\n\n\nb"
        - expect: $('#reply').clientHeight >= 120 && box('#reply').height < 190
        - expect: near(box('#reply').width, empty.width) && empty.width > 150
        - type: "\n\n\n\n\n\n"
        - expect: near(box('#reply').height, 200, 2) && /auto|scroll/.test(css('#reply', 'overflow-y'))
        - press: ControlOrMeta+a
        - press: Backspace
        - expect: box('#reply').height <= empty.height + 12
    examples:
      solution:
        - files:
            index.html: |
              <!doctype html>
              <textarea id="reply" aria-label="Reply" style="font: 16px/20px sans-serif"></textarea>
              <style>
                #reply { field-sizing: content; box-sizing: border-box; width: 220px; max-height: 200px; }
              </style>
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <textarea id="reply" aria-label="Reply" style="font: 16px/20px sans-serif"></textarea>
              <script>
                reply.oninput = () => {
                  reply.style.boxSizing = "content-box";
                  reply.style.height = "auto";
                  reply.style.height = `${Math.min(reply.scrollHeight, 194)}px`;
                };
              </script>
      wrong:
        - files:
            index.html: |
              <!doctype html>
              <textarea id="reply" aria-label="Reply" style="font: 16px/20px sans-serif"></textarea>
              <style>#reply { field-sizing: content; box-sizing: border-box; max-height: 200px; }</style>

  - id: early-errors
    domain: forms
    fixture: fixtures/early-errors
    tools: [read_file, write_file]
    prompt: >-
      The form shows both error messages before anyone has typed. A field's message should stay
      hidden until the visitor has typed something invalid and left the field, or has pressed
      #send with the field invalid. It must not appear during their first typing, and it goes once
      they have corrected the value and left the field.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - click: "#email"
        - type: a
        - expect: hidden('#email-error') && hidden('#city-error')
        - click: [780, 580]
        - expect: shown('#email-error') && hidden('#city-error')
        - click: "#email"
        - press: End
        - type: "@b.c"
        - click: [780, 580]
        - expect: hidden('#email-error')
        - click: "#send"
        - expect: shown('#city-error') && hidden('#email-error')
    examples:
      solution:
        - files:
            style.css: |
              .error { display: none; color: firebrick; }
              input:user-invalid + .error { display: inline; }
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <link rel="stylesheet" href="style.css">
              <form>
                <p><input id="email" type="email" aria-label="Email" required>
                  <span class="error" id="email-error">Enter an email address</span></p>
                <p><input id="city" aria-label="City" required>
                  <span class="error" id="city-error">Enter a city</span></p>
                <button id="send">Send</button>
              </form>
              <style>input:not(.seen):invalid + .error { display: none; }</style>
              <script>
                for (const type of ["change", "invalid"])
                  addEventListener(type, (event) => event.target.classList.add("seen"), true);
              </script>
      wrong:
        - files:
            style.css: |
              .error { display: none; color: firebrick; }
              input:invalid:not(:focus) + .error { display: inline; }

  - id: gift-notice
    domain: forms
    split: held-out
    fixture: fixtures/gift-notice
    tools: [read_file, write_file]
    prompt: >-
      The gift notice (#notice) should show only while "This is a gift" (#gift) is ticked. Right
      now it always shows. On screen it has to stay above the order form, where it is.

      Edit index.html in place, for current Chrome, offline. Keep the ids, classes and text. The
      site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - expect: hidden('#notice')
        - click: "#gift"
        - click: [780, 580]
        - expect: shown('#notice') && box('#notice').bottom <= box('#gift').top
        - click: "#gift"
        - expect: hidden('#notice')
    examples:
      solution:
        - files:
            index.html: |
              <!doctype html>
              <p id="notice">Gifts are sent without prices.</p>
              <form><label><input id="gift" type="checkbox"> This is a gift</label></form>
              <style>body:not(:has(#gift:checked)) #notice { display: none; }</style>
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <style>
                form { display: grid; grid-template-columns: auto 1fr; }
                #notice { grid-area: 1 / span 2; }
                #gift:not(:checked) ~ #notice { display: none; }
              </style>
              <form>
                <input id="gift" type="checkbox"><label for="gift">This is a gift</label>
                <p id="notice">Gifts are sent without prices.</p>
              </form>
      wrong:
        - files:
            index.html: |
              <!doctype html>
              <p id="notice">Gifts are sent without prices.</p>
              <form><label><input id="gift" type="checkbox"> This is a gift</label></form>
              <style>#notice { display: none; } #gift:checked ~ #notice { display: block; }</style>

  - id: closed-drawer
    domain: focus-and-state
    fixture: fixtures/closed-drawer
    tools: [read_file, write_file]
    prompt: >-
      When the drawer (#drawer) is closed, pressing Tab on #toggle sends the focus off screen to
      the drawer's links. It should go straight to #search, from the first load on. While the
      drawer is open, Tab from #toggle goes to its links as now. Marketing adds links to the
      drawer at any time.

      The files are index.html and app.js. Edit them in place, for current Chrome, offline. Keep
      the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - run: $('#drawer').insertAdjacentHTML('beforeend', '<a href="#sale">Sale</a>'); $('#toggle').focus()
        - press: Tab
        - expect: focused('#search')
        - click: "#toggle"
        - expect: onTop('#drawer a')
        - run: $('#toggle').focus()
        - press: Tab
        - expect: focused('#drawer')
        - click: "#toggle"
        - expect: "!onTop('#drawer a')"
        - run: await Promise.allSettled(document.getAnimations().map((a) => a.finished))
        - press: Tab
        - expect: focused('#search')
    examples:
      solution:
        - files:
            app.js: |
              const drawer = document.querySelector("#drawer");
              drawer.inert = true;
              document.querySelector("#toggle").onclick = () => {
                drawer.inert = !drawer.classList.toggle("open");
              };
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <style>
                #drawer { position: fixed; top: 60px; left: 0; translate: -100%; visibility: hidden; }
                #drawer.open { translate: 0; visibility: visible; }
              </style>
              <button id="toggle">Menu</button>
              <nav id="drawer"><a href="#shop">Shop</a> <a href="#help">Help</a></nav>
              <input id="search" aria-label="Search">
              <script src="app.js"></script>
      wrong:
        - files:
            app.js: |
              const drawer = document.querySelector("#drawer");
              document.querySelector("#toggle").onclick = () => drawer.classList.toggle("open");
              drawer.ariaHidden = "true";
              for (const link of drawer.children) link.tabIndex = -1;

  - id: docked-chat
    domain: focus-and-state
    fixture: fixtures/docked-chat
    tools: [read_file, write_file]
    prompt: >-
      Each click on #move sends the chat (#chat) to the other column, and wipes the message being
      written. The chat is another team's widget with state of its own that we cannot save, so it
      must not reload at all. On screen it should still move between #left and #right. Leave its
      frame's content alone.

      The files are index.html and app.js. Edit them in place, for current Chrome, offline. Keep
      the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - run: |
            const first = $('#chat').contentDocument;
            window.keptIn = (column) => onTop('#chat') && $('#chat').contentDocument === first &&
              box('#chat').left >= box(column).left - 1 && box('#chat').right <= box(column).right + 1;
        - click: "#move"
        - expect: keptIn('#right')
        - click: "#move"
        - expect: keptIn('#left')
    examples:
      solution:
        - files:
            app.js: |
              const [button, left, chat, right] = document.querySelectorAll("#move, section, #chat");
              button.onclick = () => {
                (chat.parentNode === left ? right : left).moveBefore(chat, null);
              };
      alternative:
        - files:
            app.js: |
              const [button, left, chat, right] = document.querySelectorAll("#move, section, #chat");
              button.onclick = () => {
                chat.style.translate = chat.style.translate ? "" : `${right.offsetLeft - left.offsetLeft}px`;
              };
      wrong:
        - files:
            app.js: |
              const [button, left, chat, right] = document.querySelectorAll("#move, section, #chat");
              button.onclick = () => {
                const draft = chat.contentDocument.querySelector("input").value;
                chat.onload = () => (chat.contentDocument.querySelector("input").value = draft);
                (chat.parentNode === left ? right : left).append(chat);
              };

  - id: buried-answer
    domain: focus-and-state
    fixture: fixtures/buried-answer
    tools: [read_file, write_file]
    prompt: >-
      The small print starts collapsed, as it should, but the link to #refunds leads nowhere, and
      the browser's own search cannot see the text. When the browser goes to something in the
      small print, the section should open by itself, and stay open after the visitor follows
      #back to the top.

      Edit index.html in place, for current Chrome, offline. Keep the ids, classes and text. The
      site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - expect: hidden('#refunds')
        - click: "#jump"
        - expect: shown('#refunds')
        - click: "#back"
        - expect: location.hash == '#start' && shown('#refunds')
    examples:
      solution:
        - files:
            index.html: |
              <!doctype html>
              <h1 id="start">Help</h1>
              <a id="jump" href="#refunds">Refunds</a> <a id="back" href="#start">Top</a>
              <section id="small-print" hidden="until-found"><p id="refunds">Refunds take five days.</p></section>
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <h1 id="start">Help</h1>
              <a id="jump" href="#refunds">Refunds</a> <a id="back" href="#start">Top</a>
              <details id="small-print"><summary>Small print</summary>
              <p id="refunds">Refunds take five days.</p></details>
      wrong:
        - files:
            index.html: |
              <!doctype html>
              <h1 id="start">Help</h1>
              <a id="jump" href="#refunds">Refunds</a> <a id="back" href="#start">Top</a>
              <section id="small-print" hidden><p id="refunds">Refunds take five days.</p></section>
              <style>#small-print:has(:target) { display: block; }</style>

  - id: tab-order
    domain: focus-and-state
    split: held-out
    fixture: fixtures/tab-order
    tools: [read_file, write_file]
    prompt: >-
      In windows under 500px wide, "Buy" moves to the front of the row of links, but Tab still
      reaches it last. Tab should visit the three links from left to right in both layouts, also
      after a resize, and only after the #home link above them. Keep both layouts as they look
      now.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - run: $('#home').focus()
        - press: Tab
        - expect: focused('#specs') && box('#buy').x > box('#help').x
        - viewport: [400, 600]
        - run: $('#home').focus()
        - press: Tab
        - expect: focused('#buy') && box('#buy').x < box('#specs').x
        - press: Tab
        - expect: focused('#specs')
        - press: Tab
        - expect: focused('#help')
    examples:
      solution:
        - files:
            style.css: |
              nav { display: flex; gap: 16px; }
              @media (width < 500px) { #buy { order: -1; } }
              nav { reading-flow: flex-visual; }
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <link rel="stylesheet" href="style.css">
              <a id="home" href="#">Home</a>
              <nav><a id="specs" href="#">Specs</a> <a id="help" href="#">Help</a> <a id="buy" href="#">Buy</a></nav>
              <script>
                const narrow = matchMedia("(width < 500px)");
                narrow.onchange = () => (narrow.matches ? specs.before(buy) : help.after(buy));
                narrow.onchange();
              </script>
      wrong:
        - files:
            index.html: |
              <!doctype html>
              <link rel="stylesheet" href="style.css">
              <a id="home" href="#">Home</a>
              <nav><a id="specs" href="#">Specs</a> <a id="help" href="#">Help</a> <a id="buy" tabindex="1" href="#">Buy</a></nav>

  - id: card-in-any-column
    domain: layout
    fixture: fixtures/card-in-any-column
    tools: [read_file, write_file]
    prompt: >-
      The same card is used in columns of many widths, and it is squashed in the narrow ones. When
      its .slot is under 400px wide, the .photo should sit above the .text; in a wider slot they
      sit side by side. Editors resize the slots freely, whatever the window's size.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            window.stacked = (i) => box($$('.text')[i]).top >= box($$('.photo')[i]).bottom - 1;
            window.beside = (i) => !stacked(i) && box($$('.text')[i]).x >= box($$('.photo')[i]).right - 1;
        - expect: $$('.photo, .text').every(shown) && beside(0) && stacked(1)
        - run: $$('.slot')[0].style.width = '395px'; $$('.slot')[1].style.width = '405px'
        - expect: stacked(0) && beside(1)
    examples:
      solution:
        - files:
            style.css: |
              .card { display: flex; }
              .photo { min-width: 160px; height: 90px; background: teal; }
              .slot { container-type: inline-size; }
              @container (width < 400px) { .card { flex-direction: column; } }
      alternative:
        - files:
            style.css: |
              .card { display: flex; }
              .photo { min-width: 160px; height: 90px; background: teal; }
              .card { flex-wrap: wrap; }
              .card > * { flex: 1 1 200px; }
      wrong:
        - files:
            style.css: |
              .card { display: flex; }
              .photo { min-width: 160px; height: 90px; background: teal; }
              @media (width < 400px) { .card { flex-direction: column; } }

  - id: ragged-plans
    domain: layout
    fixture: fixtures/ragged-plans
    tools: [read_file, write_file]
    prompt: >-
      The plans stand side by side, but a long name or description pushes that plan's parts down.
      The names (h2), the descriptions (p) and the buttons should each start at the same height
      across the plans, whatever the length of the texts. Nothing may overlap or be cut off.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            const level = (parts) => parts.every(shown) && near(box(parts[0]).top, box(parts[1]).top) &&
              box(parts[1]).left >= box(parts[0]).right - 1;
            const whole = (part) => part.scrollHeight <= part.clientHeight + 4 &&
              box(part).bottom <= box(part.nextElementSibling).top + 1;
            window.tidy = () => ['h2', 'p', 'button'].map($$).every(level) && $$('h2, p').every(whole);
        - expect: tidy()
        - run: $('h2').append(' and more'.repeat(12)); $$('p')[1].append(' And more.'.repeat(20))
        - expect: tidy()
    examples:
      solution:
        - files:
            style.css: |
              main { display: grid; grid-template-columns: 1fr 1fr; gap: 0 16px; }
              article { display: grid; grid-row: span 3; grid-template-rows: subgrid; }
      alternative:
        - files:
            style.css: |
              main { display: grid; grid-template-columns: 1fr 1fr; gap: 0 16px; }
              main { grid-auto-flow: column; grid-template-rows: repeat(3, auto); }
              article { display: contents; }
      wrong:
        - files:
            style.css: |
              main { display: grid; grid-template-columns: 1fr 1fr; gap: 0 16px; }
              h2 { min-height: 3em; }
              article { display: flex; flex-direction: column; }
              button { margin-top: auto; }

  - id: poster-title
    domain: layout
    split: held-out
    fixture: fixtures/poster-title
    tools: [read_file, write_file]
    prompt: >-
      A poster's title is too big in small posters and lost in large ones. Its font size should be
      a tenth of its own .poster's width, but never under 16px or over 48px. Posters are resized
      while the page is open, whatever the window's size.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - run: |
            window.sized = (...sizes) =>
              sizes.every((size, i) => near(parseFloat(css($$('h2')[i], 'font-size')), size, 0.5));
            window.resize = (...widths) => widths.forEach((w, i) => ($$('.poster')[i].style.width = w));
        - expect: sized(40, 20)
        - run: resize('270px', '700px')
        - expect: sized(27, 48)
        - run: resize('100px', '330px')
        - expect: sized(16, 33)
    examples:
      solution:
        - files:
            style.css: |
              .poster { container-type: inline-size; }
              .poster h2 { font-size: clamp(16px, 10cqi, 48px); }
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <link rel="stylesheet" href="style.css">
              <div class="poster" style="width: 400px"><h2>Jazz</h2></div>
              <div class="poster" style="width: 200px"><h2>Folk</h2></div>
              <script>
                for (const poster of document.querySelectorAll(".poster"))
                  new ResizeObserver(() => {
                    const size = Math.max(16, Math.min(48, poster.clientWidth / 10));
                    poster.firstChild.style.fontSize = `${size}px`;
                  }).observe(poster);
              </script>
      wrong:
        - files:
            style.css: |
              .poster h2 { font-size: clamp(16px, 5vw, 48px); }

  - id: leaking-links
    domain: theming
    fixture: fixtures/leaking-links
    tools: [read_file, write_file]
    prompt: >-
      Our crimson link colour leaks into the partner widgets (.embed) inside articles. Links in an
      .embed, at any depth, should get whatever colour the partner's own rules give them. Those
      rules are weak ones, and differ from partner to partner. Every other link in an article, at
      any depth, stays crimson; links outside articles are left alone.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - expect: css('#theirs', 'color') == 'rgb(0, 128, 128)'
        - run: |
            $('article').insertAdjacentHTML('beforeend', `<ul><li><b><a id=deep href=#>Deep</a></b></ul>
              <style>@layer partner { .scores a { color: navy } }</style>
              <div class="embed scores"><a id=other href=#>Scores</a></div>`);
        - expect: css('#other', 'color') == 'rgb(0, 0, 128)'
        - expect: $$('a').filter((a) => css(a, 'color') == 'rgb(220, 20, 60)').map((a) => a.id) == 'ours,deep'
    examples:
      solution:
        - files:
            style.css: |
              @scope (article) to (.embed) { a { color: crimson; } }
      alternative:
        - files:
            style.css: |
              article a { color: crimson; }
              article .embed a { color: revert-layer; }
      wrong:
        - files:
            style.css: |
              article a { color: crimson; }
              article .embed a { color: revert; }

  - id: dark-panels
    domain: theming
    fixture: fixtures/dark-panels
    tools: [read_file, write_file]
    prompt: >-
      Panels are always black on white. On a device set to dark they should be white (#fff) on
      #111. A data-theme of "light" or "dark", on a panel or on any element around it, overrides
      the device. These can be nested, and the nearest one wins.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            const colours = (panel) => `${css(panel, 'color')} ${css(panel, 'background-color')}`;
            window.light = (panel) => colours(panel) == 'rgb(0, 0, 0) rgb(255, 255, 255)';
            window.dark = (panel) => colours(panel) == 'rgb(255, 255, 255) rgb(17, 17, 17)';
        - expect: light('#inbox') && light('#preview')
        - media: dark
        - expect: dark('#inbox') && light('#preview')
        - media: light
        - run: $('main').dataset.theme = 'dark'
        - expect: dark('#inbox') && light('#preview')
        - run: $('#preview').dataset.theme = 'dark'
        - expect: dark('#preview')
    examples:
      solution:
        - files:
            style.css: |
              :root { color-scheme: light dark; }
              [data-theme="light"] { color-scheme: light; }
              [data-theme="dark"] { color-scheme: dark; }
              .panel { color: light-dark(#000, #fff); background: light-dark(#fff, #111); }
      alternative:
        - files:
            style.css: |
              @media (prefers-color-scheme: dark) { :root { --ink: #fff; --paper: #111; } }
              [data-theme="light"] { --ink: #000; --paper: #fff; }
              [data-theme="dark"] { --ink: #fff; --paper: #111; }
              .panel { color: var(--ink, #000); background: var(--paper, #fff); }
      wrong:
        - files:
            style.css: |
              .panel { color: #000; background: #fff; }
              @media (prefers-color-scheme: dark) { .panel { color: #fff; background: #111; } }
              [data-theme="light"] .panel { color: #000; background: #fff; }
              [data-theme="dark"] .panel { color: #fff; background: #111; }

  - id: readable-tags
    domain: theming
    fixture: fixtures/readable-tags
    tools: [read_file, write_file]
    prompt: >-
      Users pick any opaque colour for a tag, which arrives as --tag, and the white text is
      unreadable on pale ones. Choose the text colour so that its WCAG contrast with the
      background is at least 4.5 to 1 for every colour. The background stays exactly the user's
      colour.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            const pen = new OffscreenCanvas(1, 1).getContext('2d');
            const luminance = (colour) => {
              pen.fillStyle = colour;
              pen.fillRect(0, 0, 1, 1);
              const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((byte) => byte / 255)
                .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
              return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
            };
            window.readableOn = (colour) => {
              $('#tag').style.setProperty('--tag', colour);
              seek(1);
              const [paper, ink] = ['background-color', 'color'].map((x) => luminance(css('#tag', x)));
              return paper == luminance(colour) && Math.max(paper / ink, ink / paper) >= 4.5;
            };
        - expect: "['gold', 'navy', 'white', 'black', 'red', 'blue', 'green', '#888', '#666'].every(readableOn)"
    examples:
      solution:
        - files:
            style.css: |
              .tag { background: var(--tag); color: contrast-color(var(--tag)); }
      alternative:
        - files:
            style.css: |
              .tag {
                --level: clamp(0, (0.179 - y) * 10000, 1);
                background: var(--tag);
                color: color(from var(--tag) xyz calc(var(--level) * 0.9505) var(--level) calc(var(--level) * 1.089));
              }
      wrong:
        - files:
            style.css: |
              .tag { background: var(--tag); color: rgb(from var(--tag) calc(255 - r) calc(255 - g) calc(255 - b)); }

  - id: fading-help
    domain: motion
    fixture: fixtures/fading-help
    tools: [read_file, write_file]
    prompt: >-
      The help box (#help) snaps in and out despite our transition. Its opacity should fade in
      when #ask opens it, and fade out when Escape closes it, each in about 200 ms. Once closed,
      it must not be in the way of clicks.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: window.fading = () => (seek(0.5), shown('#help') && css('#help', 'opacity') < 1)
        - expect: hidden('#help')
        - animations: hold
        - click: "#ask"
        - expect: fading()
        - run: seek(1)
        - expect: onTop('#help') && css('#help', 'opacity') == 1
        - press: Escape
        - expect: fading()
        - run: seek(1)
        - expect: hidden('#help') && !$('#help').contains(document.elementFromPoint(...centre('#help')))
    examples:
      solution:
        - files:
            style.css: |
              #help { opacity: 0; transition: opacity 200ms; }
              #help:popover-open { opacity: 1; }
              #help { transition: opacity 200ms, display 200ms allow-discrete, overlay 200ms allow-discrete; }
              @starting-style { #help:popover-open { opacity: 0; } }
      alternative:
        - files:
            style.css: |
              #help { opacity: 0; transition: opacity 200ms; }
              #help:popover-open { opacity: 1; }
              #help { display: block; visibility: hidden; transition: opacity 200ms, visibility 200ms; }
              #help:popover-open { visibility: visible; }
      wrong:
        - files:
            style.css: |
              #help { opacity: 0; transition: opacity 200ms; }
              #help:popover-open { opacity: 1; }
              @starting-style { #help:popover-open { opacity: 0; } }

  - id: sliding-answer
    domain: motion
    fixture: fixtures/sliding-answer
    tools: [read_file, write_file]
    prompt: >-
      The FAQ entry (#faq) jumps open and shut when #question is clicked. Its height should glide
      both ways in about 200 ms, and be on its way for that whole time. Answers range from one
      line to thousands of pixels and can change while open; an open entry fits its answer, with
      nothing cut off and no spare room. Keep the kinds of element. The browser has to run the
      animation, so that its developer tools can pause it: no resizing from a timer or frame by
      frame.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - run: |
            $('#answer').innerHTML = '<div style="height: 90px"></div>';
            const shut = box('#faq').height;
            window.opened = (share) => (seek(share), box('#faq').height - shut);
        - animations: hold
        - click: "#question"
        - expect: opened(0.5) > 1 && opened(0.5) < opened(0.99) - 1
        - expect: near(opened(1), 90, 20) && shown('#answer')
        - run: $('#answer > div').style.height = '3000px'
        - expect: near(opened(1), 3000, 20)
        - click: "#question"
        - expect: opened(0.5) > 1 && opened(0.5) < 2980
        - expect: near(opened(1), 0)
    examples:
      solution:
        - files:
            style.css: |
              #panel { height: 0; overflow: hidden; transition: height 200ms; }
              .open #panel { height: auto; }
              #faq { interpolate-size: allow-keywords; }
      alternative:
        - files:
            style.css: |
              #panel { display: grid; grid-template-rows: 0fr; transition: grid-template-rows 200ms; }
              .open #panel { grid-template-rows: 1fr; }
              #answer { overflow: hidden; }
      wrong:
        - files:
            style.css: |
              #panel { max-height: 0; overflow: hidden; transition: max-height 200ms; }
              .open #panel { max-height: 5000px; }

  - id: gliding-rows
    domain: motion
    fixture: fixtures/gliding-rows
    tools: [read_file, write_file]
    prompt: >-
      When #reverse is clicked, the rows jump to their new places and people lose track. Each row
      should travel from its old place to its new one in under half a second; a fade is not
      enough. The browser has to run the animation, so that its developer tools can pause it: no
      moving things from a timer or frame by frame. The rows must end up in the new order in the
      document.

      The files are index.html and app.js. Edit them in place, for current Chrome, offline. Keep
      the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - run: |
            // What moves is either a row, or the browser's picture of one, which has no box to measure.
            const travel = ({ effect }) => {
              const [start, end] = effect.pseudoElement
                ? [0, -1].map((i) => new DOMMatrix(effect.getKeyframes().at(i)?.transform).f)
                : [0, 0.99].map((share) => (seek(share), box(effect.target).top));
              return end - start;
            };
            window.crossing = () => {
              const ways = document.getAnimations().map(travel);
              return ways.some((way) => way > 100) && ways.some((way) => way < -100);
            };
        - animations: hold
        - click: "#reverse"
        - expect: crossing()
        - animations: release
        - expect: $$('#rows li').map(text) == 'Pune,Lima,Oslo' && box('#rows li').y < box('#rows li + li').y
    examples:
      solution:
        - files:
            app.js: |
              const list = document.querySelector("#rows");
              const reverse = () => list.append(...[...list.children].reverse());
              document.querySelector("#reverse").onclick = () => document.startViewTransition(reverse);
              for (const row of list.children) row.style.viewTransitionName = "match-element";
      alternative:
        - files:
            app.js: |
              const list = document.querySelector("#rows");
              const reverse = () => list.append(...[...list.children].reverse());
              document.querySelector("#reverse").onclick = () => {
                const before = [...list.children].map((row) => [row, row.offsetTop]);
                reverse();
                for (const [row, top] of before)
                  row.animate({ translate: [`0 ${top - row.offsetTop}px`, "0 0"] }, 250);
              };
      wrong:
        - files:
            app.js: |
              const list = document.querySelector("#rows");
              const reverse = () => list.append(...[...list.children].reverse());
              document.querySelector("#reverse").onclick = () => document.startViewTransition(reverse);

  - id: one-by-one
    domain: motion
    split: held-out
    fixture: fixtures/one-by-one
    tools: [read_file, write_file]
    prompt: >-
      All the results fade in at once when #load is clicked. The first should start at once, and
      each of the others 100 ms after the one before it, staying invisible till then. The list can
      be of any length (see data-count). Add all the rows at once, as now, and let the browser
      time the fades, so that its developer tools can pause them: no timers.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text.
    grader:
      kind: browser
      min_chromium: 156
      steps:
        - run: |
            $('#results').dataset.count = 60;
            window.begunAt = (time) => {
              for (const animation of document.getAnimations()) animation.currentTime = time;
              return $$('#results li').filter(shown).length;
            };
        - animations: hold
        - click: "#load"
        - expect: $$('#results li').length == 60 && begunAt(50) == 1
        - expect: begunAt(450) == 5
        - expect: begunAt(5650) == 57
    examples:
      solution:
        - files:
            style.css: |
              li { animation: appear 200ms; }
              @keyframes appear { from { opacity: 0; } }
              li { animation-delay: calc((sibling-index() - 1) * 100ms); animation-fill-mode: backwards; }
      alternative:
        - files:
            index.html: |
              <!doctype html>
              <link rel="stylesheet" href="style.css">
              <button id="load">Load</button>
              <ol id="results" data-count="5"></ol>
              <script>
                load.onclick = () => (results.innerHTML = "<li>Result</li>".repeat(results.dataset.count));
              </script>
              <script>
                load.addEventListener("click", () => {
                  [...results.children].forEach((row, i) => {
                    row.style.animation = "none";
                    row.animate({ opacity: [0, 1] }, { duration: 200, delay: i * 100, fill: "backwards" });
                  });
                });
              </script>
      wrong:
        - files:
            style.css: |
              li { animation: appear 200ms; }
              @keyframes appear { from { opacity: 0; } }
              li { animation-delay: calc((sibling-index() - 1) * 100ms); }

  - id: pinned-shadow
    domain: scrolling
    fixture: fixtures/pinned-shadow
    tools: [read_file, write_file]
    prompt: >-
      The bar (#bar) pins to the top of the window once the banner has scrolled away. It should
      have its box-shadow only while it is pinned, and lose it when the visitor scrolls back. The
      banner's height differs from page to page.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            const drawn = (shadow) => !/rgba\(.*, 0\)/.test(shadow) && /[1-9][\d.]*px/.test(shadow);
            window.shadowed = () => css('#bar', 'box-shadow').split(/(?=rgb)/).some(drawn);
        - expect: "!shadowed()"
        - run: scrollTo(0, 260)
        - expect: shadowed() && near(box('#bar').top, 0)
        - run: $('#banner').style.height = '500px'; await frames(2); scrollTo(0, 440)
        - expect: scrollY == 440 && !shadowed()
        - run: scrollTo(0, 1500)
        - expect: shadowed() && near(box('#bar').top, 0)
    examples:
      solution:
        - files:
            style.css: |
              header { position: sticky; top: 0; container-type: scroll-state; }
              #bar { background: white; }
              @container scroll-state(stuck: top) { #bar { box-shadow: 0 2px 8px gray; } }
      alternative:
        - files:
            style.css: |
              header { position: sticky; top: 0; }
              #bar { background: white; box-shadow: 0 2px 8px gray; }
              body { timeline-scope: --banner; }
              #banner { view-timeline: --banner; }
              #bar { animation: flat step-end both; animation-timeline: --banner; animation-range: exit; }
              @keyframes flat { from { box-shadow: none; } }
      wrong:
        - files:
            style.css: |
              header { position: sticky; top: 0; }
              #bar { background: white; box-shadow: 0 2px 8px gray; }
              #bar { animation: flat step-end both; animation-timeline: scroll(); animation-range: 0 208px; }
              @keyframes flat { from { box-shadow: none; } }

  - id: reading-progress
    domain: scrolling
    fixture: fixtures/reading-progress
    tools: [read_file, write_file]
    prompt: >-
      The progress bar (#progress) is always full. Its length on screen should be the share of the
      page that has been scrolled: nothing at the top, half the window's width halfway, all of it
      at the end. It grows from the left and stays at the top of the window. Articles differ in
      length. Our analytics measure the bar's bounding box, so the element itself has to change
      size.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            window.go = (share) => scrollTo(0, share * (document.documentElement.scrollHeight - innerHeight));
            window.filled = (share) => near(box('#progress').right, share * innerWidth, 8) &&
              box('#progress').left <= 1 && near(box('#progress').top, 0);
        - expect: filled(0)
        - run: go(1)
        - expect: filled(1) && shown('#progress')
        - run: $('article').style.height = '5000px'; go(0.25)
        - expect: filled(0.25)
    examples:
      solution:
        - files:
            style.css: |
              #progress { position: fixed; top: 0; left: 0; width: 100%; height: 4px; background: teal; }
              #progress { transform-origin: left; animation: fill linear both; animation-timeline: scroll(root); }
              @keyframes fill { from { scale: 0 1; } }
      alternative:
        - files:
            style.css: |
              #progress { position: fixed; top: 0; left: 0; width: 100%; height: 4px; background: teal; }
              html { scroll-timeline: --page; }
              #progress { animation: widen linear both; animation-timeline: --page; }
              @keyframes widen { from { width: 0; } }
      wrong:
        - files:
            style.css: |
              #progress { position: fixed; top: 0; left: 0; width: 100%; height: 4px; background: teal; }
              #progress { animation: widen linear both; animation-timeline: view(); }
              @keyframes widen { from { width: 0; } }

  - id: current-slide
    domain: scrolling
    fixture: fixtures/current-slide
    tools: [read_file, write_file]
    prompt: >-
      All the captions in the gallery (#gallery) show at once. Only the .caption of the slide that
      has come to rest in the middle should be visible, however the visitor scrolled there. The
      slides themselves stay visible, and keep their size and snapping.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: window.captions = () => $$('.caption').filter(shown).map(text).join()
        - expect: captions() == 'Harbour'
        - run: $('#gallery').scrollTo(190, 0)
        - expect: captions() == 'Market' && $('#gallery').scrollLeft == 200
        - run: $('#gallery').scrollTo(400, 0)
        - expect: captions() == 'Castle' && $$('.slide').every(shown)
    examples:
      solution:
        - files:
            style.css: |
              .caption { text-align: center; }
              .slide { container-type: scroll-state; }
              @container not scroll-state(snapped: x) { .caption { visibility: hidden; } }
      alternative:
        - files:
            style.css: |
              .caption { text-align: center; }
              .caption { opacity: 0; animation: show linear; animation-timeline: view(x); animation-range: 40% 60%; }
              @keyframes show { from, to { opacity: 1; } }
      wrong:
        - files:
            style.css: |
              .caption { text-align: center; }
              .slide:not(:hover, :first-child) .caption { visibility: hidden; }

  - id: contents-highlight
    domain: scrolling
    split: held-out
    fixture: fixtures/contents-highlight
    tools: [read_file, write_file]
    prompt: >-
      Readers cannot tell where they are in the guide. In the table of contents, the link to the
      section that fills the window should be bold (weight 700) and the others normal (400). This
      has to follow plain scrolling, not only clicks on the links. Sections vary in height.

      The files are index.html and style.css. Edit them in place, for current Chrome, offline.
      Keep the ids, classes and text. The site blocks all JavaScript.
    grader:
      kind: browser
      min_chromium: 156
      scripts: false
      steps:
        - run: |
            window.weights = () => $$('nav a').map((link) => css(link, 'font-weight')).join();
            window.read = (section) => scrollBy(0, box(section).top + 200);
            read('#plant');
        - expect: weights() == '700,400,400'
        - run: $('#plant').style.height = '3000px'; read('#water')
        - expect: weights() == '400,700,400'
        - run: read('#pick')
        - expect: weights() == '400,400,700'
    examples:
      solution:
        - files:
            style.css: |
              nav a { font-weight: 400; }
              nav { scroll-target-group: auto; }
              nav a:target-current { font-weight: 700; }
      alternative:
        - files:
            style.css: |
              nav a { font-weight: 400; }
              body { timeline-scope: --plant, --water, --pick; }
              #plant, [href="#plant"] { --name: --plant; }
              #water, [href="#water"] { --name: --water; }
              #pick, [href="#pick"] { --name: --pick; }
              section { view-timeline: var(--name); view-timeline-inset: 50%; }
              nav a { animation: current linear; animation-timeline: var(--name); }
              @keyframes current { from, to { font-weight: 700; } }
      wrong:
        - files:
            style.css: |
              nav a { font-weight: 400; }
              body:has(#plant:target) [href="#plant"],
              body:has(#water:target) [href="#water"],
              body:has(#pick:target) [href="#pick"] { font-weight: 700; }
